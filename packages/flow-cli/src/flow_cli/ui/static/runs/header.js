// The top of a run's page: what it is, what it cost, what can be done with it, and which subflow is showing.

import { call } from "../common/api.js";
import { h } from "../common/dom.js";
import { cost, moment, runDuration, tokens } from "../common/format.js";
import { icon } from "../common/icons.js";
import { go, href } from "../common/routes.js";
import { schemaField } from "../common/schema-form.js";
import { button, dialog, facts, labelled, linkButton, runBadges, stepper, toast } from "../common/widgets.js";

const RESUMABLE = ["failed", "cancelled", "interrupted"];
const WITH_OUTCOME = ["succeeded", "failed", "paused"];

export function runHeader(view, run) {
  const origin = run.rerun_of && [
    " · rerun of ",
    h("a", { href: href("run", { id: run.rerun_of }) }, run.rerun_of),
  ];
  return [
    h(
      "div",
      { class: "subject" },
      h(
        "div",
        { class: "line" },
        h("h1", null, run.workflow),
        h("span", { class: "badges", role: "status" }, runBadges(run)),
      ),
      h("p", { class: "id" }, run.id, origin),
    ),
    facts([
      ["Started", moment(run.started)],
      ["Duration", runDuration(run)],
      ["Tokens", tokens(run.tokens)],
      ["Cost", cost(run.cost)],
    ]),
    h("div", { class: "buttons" }, actions(view, run)),
  ];
}

function actions(view, run) {
  const act = (name, more) => call(`runs/${name}`, { run: run.id, ...more }).then(view.refresh);
  const resume = () => (run.stopped_by?.reason === "budget" ? askForBudget(run, act) : act("resume"));
  return [
    run.editable && linkButton("Edit", href("edit", { file: run.editable }), "edit"),
    run.editable &&
      WITH_OUTCOME.includes(run.status) &&
      button("Save as test", () => askForCase(run), { icon: "flask" }),
    rerunButton("Rerun", run, null),
    RESUMABLE.includes(run.status) &&
      button("Resume", resume, {
        icon: "play",
        kind: "primary",
        title: "Go on from where it stopped; finished work is kept",
      }),
    ["running", "paused", "interrupted"].includes(run.status) &&
      button("Cancel run", () => act("cancel"), { icon: "cancelled", kind: "danger" }),
  ];
}

export function rerunButton(label, run, node) {
  const rerun = async () => go("run", { id: (await call("runs/rerun", { run: run.id, node })).run });
  const title = `Start a new run of today's file, reusing what is unchanged${node ? " before this node" : ""}`;
  return run.editable && run.status !== "running" && button(label, rerun, { icon: "repeat", title });
}

function askForBudget(run, act) {
  const description = `The run has used ${tokens(run.tokens)}, which passed its ceiling.`;
  const ceiling = schemaField("New token ceiling", { type: "integer", description }, { required: true });
  dialog("Resume", "Resume", () => act("resume", { max_tokens: Number(ceiling.read()) }), ceiling.element);
}

function askForCase(run) {
  const name = h("input", { placeholder: `run ${run.id}` });
  const replay = h("input", { type: "radio", name: "scripts", checked: true });
  const repeat = h("input", { type: "radio", name: "scripts" });
  async function save() {
    const options = { name: name.value || null, replay_scripts: replay.checked };
    toast((await call("runs/save-case", { run: run.id, ...options })).message);
  }
  const choice = (radio, label, note) => h("label", { class: "check" }, radio, label, h("small", null, note));
  const scripts = h(
    "fieldset",
    null,
    h("legend", null, "Scripts"),
    choice(replay, "Replay their results", "No script runs, so the case does not notice a change in one."),
    choice(repeat, "Run them for real", "Now and in every test, repeating whatever they send or write."),
  );
  const help = "The case replays this run's model replies and answers.";
  dialog("Save as a test case", "Save case", save, labelled("Name", name, help), scripts);
}

export function breadcrumbs(view, { run, crumbs }, place) {
  const link = (label, frame) =>
    h("a", { href: view.href({ frame, rows: null }), "aria-current": frame === place.frame }, label);
  const sibling = (frame) => frame && (() => view.go({ frame, node: place.node, rows: null }));
  const last = crumbs.at(-1);
  return [
    link(run.workflow, ""),
    crumbs.map((crumb) => [icon("right"), link(crumb.label, crumb.frame)]),
    last &&
      (last.previous || last.next) &&
      stepper("", "subflow item", sibling(last.previous), sibling(last.next)),
  ];
}
