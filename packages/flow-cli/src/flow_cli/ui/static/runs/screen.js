// Lays out a run's page, and fills it with what the server has told.

import { h, render } from "../common/dom.js";
import { createGraph } from "../common/graph.js";
import { breadcrumbs, runHeader } from "./header.js";
import { edgeLook, nodeMarks } from "./marks.js";
import { nodePanel } from "./node.js";
import { summaryPanel } from "./summary.js";
import { timeline } from "./timeline.js";

/** Gives a function that draws. It is given a `picture` only when the frame has changed. */
export function createScreen(root, signal, view) {
  const graph = createGraph(signal, {
    onNode: (box) => view.go(box.kind === "boundary" ? {} : { node: box.id }),
  });
  const header = h("header", { class: "bar" });
  const crumbs = h("nav", { class: "crumbs", "aria-label": "Subflows" });
  const chart = h("section", { class: "timeline", "aria-label": "Timeline" });
  const panel = h("section", { class: "panel", "aria-label": "Details" });
  const canvas = h("div", { class: "canvas" }, crumbs, graph.element);
  const body = h("div", { class: "split" }, canvas, h("div", { class: "side" }, chart, panel));
  let shownNode;

  return (place, { overview, picture, details, inbox }) => {
    if (!header.isConnected) root.replaceChildren(header, body);
    render(header, runHeader(view, overview.run));
    render(crumbs, breadcrumbs(view, overview, place));
    render(chart, timeline(view, overview.timeline, place, details.turn));
    if (picture) graph.draw(picture, true);
    const states = new Map(Object.entries(overview.states));
    graph.mark(
      place.node,
      (box) => nodeMarks(box, states),
      (route) => edgeLook(route, states, overview.firings),
    );
    render(panel, (place.node ? nodePanel : summaryPanel)(view, details, overview, inbox));
    if (place.node !== shownNode) panel.scrollTop = 0;
    shownNode = place.node;
  };
}
