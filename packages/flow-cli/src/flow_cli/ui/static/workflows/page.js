// The workflows in the folder.

import { call, poll } from "../common/api.js";
import { h, render } from "../common/dom.js";
import { plural } from "../common/format.js";
import { go, href } from "../common/routes.js";
import { button, dialog, empty, labelled, linkButton, trouble } from "../common/widgets.js";
import { askToStart } from "./start.js";

export function workflowsPage(root, signal) {
  async function load() {
    const [{ folder, workflows }, unsaved] = await Promise.all([
      call("workflows/list"),
      call("editor/unsaved"),
    ]);
    const drafts = unsaved.filter((file) => !workflows.some((each) => each.file === file));
    const all = [...drafts.map((file) => ({ file, name: file })), ...workflows];
    render(
      root,
      h(
        "div",
        { class: "sheet" },
        h(
          "div",
          { class: "heading" },
          h("div", null, h("h1", null, "Workflows"), h("p", { class: "id" }, folder)),
          button("New workflow", askForName, { icon: "plus" }),
        ),
        h(
          "div",
          { class: "cards" },
          all.map((workflow) => card(workflow, unsaved.includes(workflow.file))),
        ),
        !all.length &&
          empty(
            "graph",
            "No workflows here",
            "Make one with New workflow, or with ",
            h("code", null, "flow init"),
            ".",
          ),
      ),
    );
  }

  return poll(load, { every: 3000, signal, onError: (error) => render(root, trouble(error)) });
}

function card({ file, name, description, nodes, problem }, isUnsaved) {
  return h(
    "article",
    { class: "card workflow", key: file, "aria-label": file },
    h(
      "div",
      { class: "line" },
      h("h2", null, name),
      isUnsaved && h("span", { class: "tag" }, "unsaved edits"),
    ),
    h("p", { class: "id" }, file),
    h("p", { class: problem ? "problem" : "about" }, problem ?? description),
    h(
      "footer",
      { class: "line" },
      h("span", { class: "muted" }, nodes != null && plural(nodes, "node")),
      h(
        "div",
        { class: "buttons" },
        !problem && linkButton("Edit", href("edit", { file }), "edit"),
        nodes != null && button("Run", () => askToStart(file), { icon: "play" }),
      ),
    ),
  );
}

function askForName() {
  const name = h("input", { required: true, placeholder: "review.toml" });
  async function create() {
    await call("editor/create", { file: name.value.trim() });
    go("edit", { file: name.value.trim() });
  }
  dialog(
    "New workflow",
    "Create",
    create,
    labelled("File", name, "It ends in .toml, .json or .svg, and is written when you save."),
  );
}
