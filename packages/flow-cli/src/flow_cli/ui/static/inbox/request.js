// One request to a person, with the form that answers it.

import { call } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { href } from "../shared/routes.js";
import { schemaField } from "../shared/schema-form.js";
import { badge, dryRunTag, form, toast } from "../shared/widgets.js";

const BARE_ANSWER = '"approved"';

export function requestCard(request, onAnswered) {
  const held =
    "Your answer will be given as soon as the run's other work stops. Keep flow ui running until then.";
  return h(
    "article",
    { class: "card request", key: JSON.stringify([request.run, request.id]), "aria-label": request.id },
    h(
      "header",
      { class: "line" },
      badge("waiting", request.signal),
      h("a", { href: href("run", { id: request.run, at: request.id }) }, request.workflow, " / ", request.id),
      dryRunTag(request),
      h("span", { class: "muted" }, `Run started: ${moment(request.started)}`),
    ),
    request.prompt && h("p", { class: "question" }, request.prompt),
    request.problem && h("p", { class: "problem" }, request.problem),
    request.held
      ? h("p", { class: "callout running" }, held)
      : h("div", { key: "form", keep: true }, answerForm(request, onAnswered)),
  );
}

function answerForm({ run, id, schema }, onAnswered) {
  const isBare = Object.keys(schema).length === 0;
  const field = schemaField("Answer", schema, { required: !isBare });
  async function submit() {
    const { held } = await call("inbox/answer", { run, request: id, value: field.read() ?? BARE_ANSWER });
    if (!held) toast("Answered. The run goes on.");
    await onAnswered();
    if (document.activeElement === document.body)
      (document.querySelector(".request a") ?? document.querySelector("main")).focus();
  }
  return form(isBare ? "Approve" : "Send answer", submit, field.element);
}
