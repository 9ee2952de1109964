// Two ways to add an edge: dragging from a node's handle, and a dialog, which also offers $in and $output.

import { h, svg } from "../common/dom.js";
import { dialog, labelled, select } from "../common/widgets.js";
import { samePlace } from "./session.js";

export function connectByDragging(area, connect) {
  area.addEventListener("pointerdown", (start) => {
    const handle = start.target;
    if (!handle.matches(".handle")) return;
    const [drawing, source] = [handle.closest(".drawing"), handle.closest(".node")];
    const pointOf = ({ x, y }) => new DOMPoint(x, y).matrixTransform(drawing.getScreenCTM().inverse());
    const [from, wire] = [pointOf(start), drawing.appendChild(svg("path", { class: "wire" }))];
    handle.setPointerCapture(start.pointerId);
    handle.onpointermove = (now) =>
      wire.setAttribute("d", `M${from.x} ${from.y}L${pointOf(now).x} ${pointOf(now).y}`);
    handle.onlostpointercapture = () => {
      wire.remove();
      handle.onpointermove = handle.onpointerup = null;
    };
    handle.onpointerup = (end) => {
      const target = document.elementFromPoint(end.x, end.y)?.closest(".node");
      if (target && target !== source) connect(source.dataset.id, target.dataset.id);
    };
  });
}

export function askToConnect(session) {
  const { within, picture } = session.shown;
  const nodes = picture.boxes.filter((box) => box.position != null);
  const selected = nodes.find((box) => samePlace([...within, "nodes", box.position], session.selected));
  const options = nodes.map((box) => [box.id]);
  const source = select({ value: selected?.id }, [["$in"], ...options]);
  const target = select(null, [...options, ["$output"]]);
  target.selectedIndex = nodes.indexOf(selected) + 1;
  dialog(
    "Add an edge",
    "Connect",
    () => session.edit("connect", within, source.value, target.value),
    h("div", { class: "columns" }, labelled("From", source), labelled("To", target)),
    h(
      "small",
      null,
      "Ports that belong together are mapped for you. An edge that leads back becomes a loop.",
    ),
  );
}
