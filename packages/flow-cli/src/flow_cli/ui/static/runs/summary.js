// What is shown while no node is selected: how the run or subflow ended, what it waits for, and its values.

import { requestCard } from "../inbox/request.js";
import { h } from "../common/dom.js";
import { plural } from "../common/format.js";
import { href } from "../common/routes.js";
import { section } from "../common/widgets.js";
import { failures, ports } from "./values.js";

export function summaryPanel(view, values, { run, crumbs, failures: failed }, inbox) {
  const around = crumbs.at(-1);
  return h(
    "div",
    { key: "summary", class: "stack" },
    h(
      "header",
      null,
      h("h2", null, around?.label ?? "Summary"),
      h("span", { class: "muted" }, "Select a node to see what it did."),
    ),
    !around && outcome(run),
    inbox.requests.length > 0 &&
      section(
        `Waiting for ${plural(run.waiting, "answer")}`,
        inbox.requests.map((request) => requestCard(request, view.refresh)),
        inbox.more && h("a", { href: href("inbox") }, "The inbox has the rest."),
      ),
    failures(view, failed),
    ports(view, "Output", values.outputs),
    ports(view, "Inputs", values.inputs),
  );
}

function outcome({ status, message, stopped_by: stop }) {
  const note = (style, text) => h("p", { class: `callout ${style}` }, text);
  if (status === "interrupted")
    return note(status, "The run's process ended before the run did. Resume keeps all finished work.");
  if (stop?.reason === "loop_exhausted")
    return note("waiting", `The loop ${stop.edge} stopped at its limit.`);
  return ["failed", "cancelled"].includes(status) && message && note(status, message);
}
