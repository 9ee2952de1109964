// The editor: the diagram, the form of what is selected in it, and the workflow's problems.

import { poll } from "../common/api.js";
import { classes, h, render, svg } from "../common/dom.js";
import { createGraph } from "../common/graph.js";
import { trouble } from "../common/widgets.js";
import { connectByDragging } from "./connecting.js";
import { enterTyping } from "./fields.js";
import { formPanel } from "./panel.js";
import { problemList } from "./problems.js";
import { samePlace, Session } from "./session.js";
import { editorHeader, palette, save } from "./toolbar.js";

/** $in and $output have no position, and stand for the workflow itself. */
const placeIn = ({ within }, list, position) => (position == null ? within : [...within, list, position]);

export function editorPage(root, signal, file) {
  const session = new Session(file, draw);
  const graph = createGraph(signal, {
    onNode: (box) => session.select(placeIn(session.shown, "nodes", box.position)),
    onEdge: (route) => session.select(placeIn(session.shown, "edges", route.position)),
  });
  const [header, tools] = [h("header", { class: "bar" }), h("div", { class: "palette" })];
  const panel = h("section", { class: "panel", "aria-label": "Form" });
  const problems = h("section", { class: "problems", "aria-label": "Problems" });
  const layout = [
    header,
    h(
      "div",
      { class: "split editing" },
      h("div", { class: "canvas" }, tools, graph.element, problems),
      h("div", { class: "side" }, panel),
    ),
  ];
  let [drawnWithin, shownPlace] = [null, null];

  function draw(hasNewPicture) {
    const { shown, selected } = session;
    if (!header.isConnected) root.replaceChildren(...layout);
    render(header, editorHeader(session));
    render(tools, palette(session));
    render(problems, problemList(session));
    render(panel, formPanel(session));
    if (!samePlace(selected, shownPlace)) panel.scrollTop = 0;
    const isElsewhere = !samePlace(shown.within, drawnWithin);
    if (hasNewPicture || isElsewhere) graph.draw(shown.picture, isElsewhere);
    [drawnWithin, shownPlace] = [shown.within, selected];
    markGraph(graph, session);
  }

  function onError(error) {
    session.shown = null;
    root.replaceChildren(trouble(error));
  }

  connectByDragging(graph.element, (source, target) =>
    session.edit("connect", session.shown.within, source, target),
  );
  addEventListener("keydown", (event) => session.shown && shortcut(session, event), { signal });
  // Typed text reaches the server only when its field is left, which Back and reloading do not do.
  signal.addEventListener("abort", enterTyping);
  const askIfTyping = (event) => document.activeElement.isBeingEdited && event.preventDefault();
  addEventListener("beforeunload", askIfTyping, { signal });
  // Text that is being typed belongs to the version on the page, so that version stays until it is entered.
  const sync = () => document.activeElement.isBeingEdited || session.sync();
  return poll(sync, { every: 1500, signal, onError });
}

function markGraph(graph, { shown, selected }) {
  const faulty = new Set(
    shown.problems.listed.filter((each) => each.severity === "error").map((each) => String(each.owner)),
  );
  const isFaulty = (list, position) => position != null && faulty.has(String(placeIn(shown, list, position)));
  const isSelected = (list, position) =>
    position != null && samePlace(placeIn(shown, list, position), selected);
  graph.mark(
    shown.picture.boxes.find((box) => isSelected("nodes", box.position))?.id,
    (box) => ({
      look: isFaulty("nodes", box.position) && "faulty",
      words: isFaulty("nodes", box.position) && "with errors",
      extras: () =>
        box.id !== "$output" && svg("circle", { class: "handle", cx: box.width / 2, cy: box.height, r: 6 }),
    }),
    ({ position }) =>
      classes(isFaulty("edges", position) && "faulty", isSelected("edges", position) && "selected"),
  );
}

function shortcut(session, event) {
  const action = document.querySelector("dialog") ? null : actionFor(session, event);
  if (!action) return;
  event.preventDefault();
  action();
}

function actionFor(session, { key, ctrlKey, metaKey, shiftKey, target }) {
  const command = (ctrlKey || metaKey) && key.toLowerCase();
  if (command === "s") return () => save(session);
  if (target.isBeingEdited) return null; // these keys are the text's own
  if (command === "z" || command === "y")
    return () => session.edit(shiftKey || command === "y" ? "redo" : "undo");
  if (target.matches("input, textarea, select")) return null;
  if (key === "Escape") return () => session.select(session.shown.within);
  const isOnSelection = target.closest(".viewport") && !target.matches(".node:not(.selected)");
  const canDelete = isOnSelection && !samePlace(session.selected, session.shown.within);
  return (
    canDelete && (key === "Delete" || key === "Backspace") && (() => session.edit("remove", session.selected))
  );
}
