// The form of the selected node, edge or workflow.

import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { href } from "../common/routes.js";
import { button, linkButton, section } from "../common/widgets.js";
import { fieldRow } from "./fields.js";
import { samePlace } from "./session.js";

// In the order shown. The others are one click away.
const COMMON_FIELDS = [
  ...[
    "id",
    "type",
    "inputs",
    "outputs",
    "prompt",
    "system_prompt",
    "code",
    "run",
    "signal",
    "subflow",
    "model",
    "tools",
  ],
  ...["from", "to", "map", "when", "fan_out", "fan_in", "loop.max"],
  ...["name", "in_schema", "state", "provider", "defaults.model"],
];

export function formPanel(session) {
  const { selected, form, shown } = session;
  const list = samePlace(selected, shown.within) ? null : selected.at(-2);
  const textOf = (label) => form.fields.find((field) => field.label === label)?.text || "?";
  const title = { nodes: textOf("id"), edges: `${textOf("from")} → ${textOf("to")}` }[list] ?? "Workflow";
  const common = COMMON_FIELDS.flatMap((label) => form.fields.filter((field) => field.label === label));
  const others = form.fields.filter((field) => !common.includes(field));
  const set = others.filter((field) => field.text).map((field) => field.label);
  return h(
    "div",
    { class: "stack", key: String(selected) },
    h(
      "header",
      null,
      h("h2", null, title),
      h(
        "div",
        { class: "buttons" },
        form.file && linkButton("Open subflow", href("edit", { file: form.file }), "graph"),
        form.within && button("Open subflow", () => session.select(form.within), { icon: "graph" }),
        list &&
          button(list === "nodes" ? "Delete node" : "Delete edge", () => session.edit("remove", selected), {
            icon: "trash",
            kind: "danger",
          }),
      ),
    ),
    h(
      "div",
      { class: "fields" },
      common.map((field) => fieldRow(session, field)),
    ),
    others.length > 0 &&
      h(
        "details",
        { class: "group" },
        h("summary", null, "More fields", h("span", { class: "type" }, set.join(", "))),
        h(
          "div",
          { class: "fields" },
          others.map((field) => fieldRow(session, field)),
        ),
      ),
    list !== "edges" && edgeList(session, list ? [textOf("id")] : ["$in", "$output"]),
  );
}

function edgeList(session, ends) {
  const { within, picture } = session.shown;
  const routes = picture.routes.filter((route) => ends.includes(route.source) || ends.includes(route.target));
  return (
    routes.length > 0 &&
    section(
      "Edges",
      h(
        "ul",
        { class: "edge-list" },
        routes.map((route) => {
          async function onclick() {
            await session.select([...within, "edges", route.position]);
            document.querySelector(".panel input").focus();
          }
          return h(
            "li",
            null,
            h(
              "button",
              { type: "button", onclick, "aria-label": `Edge from ${route.source} to ${route.target}` },
              route.source,
              icon("arrow"),
              route.target,
              h("span", { class: "type" }, route.carries),
            ),
          );
        }),
      ),
    )
  );
}
