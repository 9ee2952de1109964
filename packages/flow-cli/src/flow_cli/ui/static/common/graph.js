// Draws the server's layout of a workflow. The run page and the editor each mark it in their own way.

import { classes, render, svg } from "./dom.js";
import { createViewport } from "./viewport.js";

const [CORNER, ARROW, LINE_HEIGHT, LABEL_CHARACTER] = [8, 7, 16, 7];

/** `onNode` and `onEdge` are given a box or a route of the layout, when it is clicked or entered. */
export function createGraph(signal, { onNode, onEdge }) {
  const viewport = createViewport(signal);
  let [nodes, edges, selected] = [new Map(), [], null];

  function draw(picture, isNew) {
    const focused = viewport.element.querySelector(".node:focus")?.dataset.id;
    const inReadingOrder = picture.boxes.toSorted((a, b) => a.y - b.y || a.x - b.x);
    nodes = new Map(inReadingOrder.map((box) => [box.id, drawNode(box, onNode)]));
    edges = picture.routes.map((route) => drawEdge(route, onEdge));
    const attributes = {
      class: "drawing",
      viewBox: `0 0 ${picture.width} ${picture.height}`,
      onkeydown: (event) => moveFocus(event, [...nodes.values()]),
    };
    const parts = [
      edges.map((edge) => edge.element),
      edges.map((edge) => edge.label),
      [...nodes.values()].map((node) => node.element),
    ];
    viewport.show(svg("svg", { ...attributes, role: "group", "aria-label": "Graph" }, parts), isNew);
    const entrance = nodes.get(focused ?? selected) ?? nodes.values().next().value;
    if (entrance) makeTabStop(entrance.element);
    if (focused) entrance?.element.focus({ preventScroll: true });
  }

  /** `markNode` gives a box's `look` (classes), `extras` (more to draw), their `text`, and `words` to speak. */
  function mark(selectedId, markNode, markEdge) {
    for (const node of nodes.values()) {
      const { look, text, words, extras } = markNode(node.box);
      const marks = classes("node", node.box.kind, look, node.box.id === selectedId && "selected");
      if (node.marks === `${marks} ${words}`) continue;
      node.marks = `${marks} ${words}`;
      node.element.setAttribute("class", marks);
      // The name starts with what is seen, which is what someone who steers by voice will say.
      const { id, title, caption } = node.box;
      const seen = [title, caption, text].filter(Boolean).join(" ");
      node.element.ariaLabel = [seen, title !== id && id, words].filter(Boolean).join(", ");
      node.element.ariaPressed = node.box.id === selectedId;
      render(node.extras, extras?.());
    }
    for (const { route, element, label } of edges) {
      const marks = classes("edge", `${route.kind}-edge`, markEdge(route));
      if (element.getAttribute("class") !== marks)
        [element, label].forEach((part) => part?.setAttribute("class", marks));
    }
    if (selectedId !== selected && nodes.has(selectedId)) {
      makeTabStop(nodes.get(selectedId).element);
      nodes.get(selectedId).element.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    selected = selectedId;
  }

  return { element: viewport.element, draw, mark };
}

// The graph is one stop for Tab; the arrow keys move within it.
function makeTabStop(element) {
  element.ownerSVGElement.querySelector('.node[tabindex="0"]')?.setAttribute("tabindex", -1);
  element.setAttribute("tabindex", 0);
}

function moveFocus(event, nodes) {
  const at = nodes.findIndex((node) => node.element === event.target);
  const next = !event.altKey && neighbour(nodes, at, event.key);
  if (!next) return;
  event.preventDefault();
  makeTabStop(next.element);
  next.element.focus();
}

function neighbour(nodes, at, key) {
  if (at < 0) return null;
  const here = nodes[at].box;
  const offset = ({ box }) => Math.abs(box.x + box.width / 2 - here.x - here.width / 2);
  const nearestInRowOf = (first) =>
    nodes.filter(({ box }) => box.y === first?.box.y).sort((a, b) => offset(a) - offset(b))[0];
  if (key === "ArrowDown") return nearestInRowOf(nodes.find(({ box }) => box.y > here.y));
  if (key === "ArrowUp") return nearestInRowOf(nodes.findLast(({ box }) => box.y < here.y));
  return nodes[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: nodes.length - 1 }[key]];
}

/** Pressing ends an edit in a form, which may redraw the graph before the press has become a click. */
const onPress = (action) => ({
  onmousedown: (event) => void (event.button === 0 && action()),
  onclick: (event) => void (event.detail === 0 && action()), // as screen readers click
});

function drawNode(box, onNode) {
  const { width, height } = box;
  const rx = box.kind === "boundary" ? 20 : 9;
  const frame = (name, shift = 0, grow = 0) =>
    svg("rect", {
      class: name,
      x: shift - grow,
      y: shift - grow,
      width: width + 2 * grow,
      height: height + 2 * grow,
      rx: rx + grow,
    });
  function onkeydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onNode(box);
  }
  const extras = svg("g");
  const attributes = {
    role: "button",
    tabindex: -1,
    transform: `translate(${box.x} ${box.y})`,
    "data-id": box.id,
  };
  const element = svg(
    "g",
    { ...attributes, ...onPress(() => onNode(box)), onkeydown },
    svg("title", null, box.id),
    box.is_worker && [frame("body behind", 7), frame("body behind", 3.5)],
    frame("ring", 0, 4),
    frame("body"),
    svg("text", { class: "title", x: width / 2, y: height / 2 + (box.caption ? -3 : 4.5) }, box.title),
    svg("text", { class: "caption", x: width / 2, y: height / 2 + 13 }, box.caption),
    extras,
  );
  return { box, element, extras };
}

function drawEdge(route, onEdge) {
  const [[, before], [x, y]] = route.points.slice(-2);
  const base = y + (before < y ? -ARROW : ARROW);
  const d = rounded([...route.points.slice(0, -1), [x, base]]);
  const handlers = onEdge && onPress(() => onEdge(route));
  const element = svg(
    "g",
    handlers,
    svg("title", null, `${route.source} → ${route.target}${route.carries && ": "}${route.carries}`),
    svg("path", { class: "reach", d }),
    svg("path", { class: "line", d }),
    svg("path", { class: "head", d: `M${x} ${y}L${x - 4} ${base}h8z` }),
  );
  return { route, element, label: route.label_at && drawLabel(route, handlers) };
}

function drawLabel({ label: lines, label_at: [x, y] }, handlers) {
  const width = Math.max(...lines.map((line) => line.length)) * LABEL_CHARACTER + 12;
  return svg(
    "g",
    handlers,
    svg("rect", { x: x - width / 2, y: y - 9, width, height: lines.length * LINE_HEIGHT + 2, rx: 6 }),
    lines.map((line, row) => svg("text", { x, y: y + 4 + row * LINE_HEIGHT }, line)),
  );
}

function rounded(points) {
  const towards = (corner, other) =>
    corner.map((start, axis) => start + Math.max(-CORNER, Math.min(CORNER, (other[axis] - start) / 2)));
  const bends = points
    .slice(1, -1)
    .map((corner, at) => `L${towards(corner, points[at])}Q${corner} ${towards(corner, points[at + 2])}`);
  return `M${points[0]}${bends.join("")}L${points.at(-1)}`;
}
