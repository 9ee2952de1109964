// The editor's buttons: saving, undoing, running, and adding to the diagram.

import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { button, dialog } from "../common/widgets.js";
import { askToStart } from "../workflows/start.js";
import { askToConnect } from "./connecting.js";
import { commitTyping } from "./fields.js";

const NODE_TYPES = ["agent", "script", "human", "subflow"];

export function editorHeader(session) {
  const { unsaved, changed_on_disk: hasConflict, can_undo: canUndo, can_redo: canRedo } = session.shown;
  const step = (label, action, isPossible) =>
    button(label, () => session.edit(action), { icon: action, iconOnly: true, disabled: !isPossible });
  const run = async () => (await save(session)) && askToStart(session.file);
  return [
    h(
      "div",
      { class: "subject line" },
      h("h1", null, session.file),
      h(
        "span",
        { class: unsaved ? "tag unsaved" : "tag", role: "status" },
        unsaved ? "Unsaved edits" : "Saved",
      ),
    ),
    hasConflict &&
      h(
        "p",
        { class: "callout waiting line", key: "conflict" },
        "Another program has changed this file.",
        button("Load its version", () => session.edit("reload"), { title: "Undo brings yours back" }),
      ),
    h(
      "div",
      { class: "buttons", key: "buttons" },
      step("Undo", "undo", canUndo),
      step("Redo", "redo", canRedo),
      button("Save and run", run, { icon: "play" }),
      button("Save", () => save(session), { kind: "primary", title: "Ctrl-S" }),
    ),
  ];
}

/** Says whether the file now holds what the page shows. */
export async function save(session) {
  await commitTyping(session);
  if (await session.save()) return true;
  dialog(
    "The file has changed on disk",
    "Overwrite",
    () => session.save(true),
    h(
      "p",
      null,
      `Another program has written ${session.file} since it was opened here. Overwriting loses those changes.`,
    ),
  );
  return false;
}

export function palette(session) {
  const { within, trail } = session.shown;
  const crumb = (label, depth) =>
    button(label, () => session.select(within.slice(0, 3 * depth)), { kind: "quiet" });
  async function add(type) {
    await session.edit("add-node", within, type);
    document.querySelector(".panel input").select();
  }
  return [
    h(
      "nav",
      { class: "crumbs", "aria-label": "Subflows" },
      crumb("Workflow", 0),
      trail.map((name, at) => [icon("right"), crumb(name, at + 1)]),
    ),
    h(
      "div",
      { class: "buttons" },
      NODE_TYPES.map((type) =>
        button(type, () => add(type), { icon: "plus", kind: `adds ${type}`, title: `Add a node: ${type}` }),
      ),
      button("Connect", () => askToConnect(session), { icon: "arrow" }),
    ),
  ];
}
