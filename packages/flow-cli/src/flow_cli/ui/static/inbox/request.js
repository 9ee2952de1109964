// One request to a person, with the form that answers it.

import { call } from "../common/api.js";
import { h } from "../common/dom.js";
import { moment } from "../common/format.js";
import { href } from "../common/routes.js";
import { schemaField } from "../common/schema-form.js";
import { badge, dryRunTag, focusIfLong, form, toast } from "../common/widgets.js";

// What has been typed for each request, so that looking at something else first does not lose it.
const drafts = new Map();

export function requestCard(request, onAnswered) {
  const key = JSON.stringify([request.run, request.started, request.id]);
  const held =
    "Your answer is saved. It will be given once the run's other work stops, while flow ui is running.";
  return h(
    "article",
    { class: "card request", key, "aria-label": request.id },
    h(
      "header",
      { class: "line" },
      badge("waiting", request.signal),
      h("a", { href: href("run", { id: request.run, at: request.id }) }, request.workflow, " / ", request.id),
      dryRunTag(request),
      h("span", { class: "muted" }, `Run started: ${moment(request.started)}`),
    ),
    request.prompt && h("p", { class: "question", ...focusIfLong(request.prompt) }, request.prompt),
    request.problem && h("p", { class: "problem" }, request.problem),
    request.held
      ? h("p", { class: "callout running" }, held)
      : h("div", { key: "form", keep: true }, answerForm(request, key, onAnswered)),
  );
}

function answerForm(request, key, onAnswered) {
  const field = request.is_approval ? approval() : schemaField("Answer", request.schema, { required: true });
  const controls = [...field.element.querySelectorAll("input, textarea, select")];
  drafts.get(key)?.forEach((value, at) => (controls[at].value = value));
  field.element.oninput = () =>
    drafts.set(
      key,
      controls.map((control) => control.value),
    );
  async function submit() {
    const answer = { run: request.run, request: request.id, value: field.read() };
    const { held } = await call("inbox/answer", answer);
    if (!held) {
      drafts.delete(key);
      toast("Answered. The run goes on.");
    }
    await onAnswered();
    if (document.activeElement === document.body)
      (document.querySelector(".request a") ?? document.querySelector("main")).focus();
  }
  return form(request.is_approval ? "Approve" : "Send answer", submit, field.element);
}

const approval = () => ({
  element: h("p", { class: "muted" }, "To decline, leave it unanswered or cancel the run."),
  read: () => "true",
});
