// What `flow validate` would say about the workflow as it is now. Each problem leads to its field.

import { h } from "../common/dom.js";
import { plural } from "../common/format.js";
import { badge } from "../common/widgets.js";
import { revealField } from "./fields.js";

const statusOf = (problem) => (problem.severity === "error" ? "failed" : "waiting");

export function problemList(session) {
  const { errors, warnings, listed } = session.shown.problems;
  async function reveal({ owner, pointer }) {
    if (!owner) return;
    await session.select(owner);
    revealField(pointer);
  }
  return [
    h(
      "div",
      { class: "line", role: "status" },
      errors ? badge("failed", plural(errors, "error")) : badge("done", "Valid"),
      warnings > 0 && badge("interrupted", plural(warnings, "warning")),
    ),
    h(
      "ul",
      null,
      listed.map((problem) =>
        h(
          "li",
          null,
          h(
            "button",
            { type: "button", class: statusOf(problem), onclick: () => reveal(problem) },
            problem.location && h("strong", null, problem.location),
            h(
              "span",
              null,
              problem.message,
              problem.hint && h("span", { class: "muted" }, ` (${problem.hint})`),
            ),
            h("code", { class: "muted" }, problem.code),
          ),
        ),
      ),
    ),
  ];
}
