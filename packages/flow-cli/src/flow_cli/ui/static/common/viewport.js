// A window onto a drawing, with zooming and dragging.

import { h } from "./dom.js";
import { button } from "./widgets.js";

const ZOOM_STEP = 1.25;
const [SMALLEST, SMALLEST_UNASKED, LARGEST_UNASKED, LARGEST] = [0.1, 0.6, 1.15, 3];
const PADDING = 24;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const tool = (label, icon, action) => button(label, action, { icon, iconOnly: true, kind: "quiet" });

export function createViewport(signal) {
  const scroller = h("div", { class: "scroller", tabindex: -1, onpointerdown: drag, onwheel: pinch });
  let [drawing, scale, isFitted] = [null, 1, true];

  function resize(wanted) {
    const [across, down] = [scroller.clientWidth / 2, scroller.clientHeight / 2];
    const [x, y] = [scroller.scrollLeft + across, scroller.scrollTop + down];
    const [growth, { width, height }] = [wanted / scale, drawing.viewBox.baseVal];
    scale = wanted;
    drawing.style.cssText = `width: ${width * scale}px; height: ${height * scale}px`;
    scroller.scrollTo(x * growth - across, y * growth - down);
  }

  function fit(smallest) {
    const { width, height } = drawing.viewBox.baseVal;
    const whole = Math.min(
      (scroller.clientWidth - PADDING) / width,
      (scroller.clientHeight - PADDING) / height,
    );
    resize(clamp(whole, smallest, LARGEST_UNASKED));
  }

  function zoom(factor) {
    isFitted = false;
    resize(clamp(scale * factor, SMALLEST, LARGEST));
  }

  function pinch(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 200));
  }

  /** A drawing that `isNew` is of another workflow, so it is fitted afresh and shown from its start. */
  function show(next, isNew) {
    const [left, top] = [scroller.scrollLeft, scroller.scrollTop];
    scroller.replaceChildren((drawing = next));
    isFitted ||= isNew;
    if (isFitted) fit(SMALLEST_UNASKED);
    else resize(scale);
    scroller.scrollTo(isNew ? (scroller.scrollWidth - scroller.clientWidth) / 2 : left, isNew ? 0 : top);
  }

  const resizing = new ResizeObserver(() => drawing && isFitted && fit(SMALLEST_UNASKED));
  resizing.observe(scroller, { box: "border-box" });
  signal.addEventListener("abort", () => resizing.disconnect());

  const tools = h(
    "div",
    { class: "zoom" },
    tool("Zoom out", "minus", () => zoom(1 / ZOOM_STEP)),
    tool("Show all", "fit", () => fit(SMALLEST)),
    tool("Zoom in", "plus", () => zoom(ZOOM_STEP)),
  );
  return { element: h("div", { class: "viewport" }, scroller, tools), show };
}

function drag(start) {
  const scroller = start.currentTarget;
  if (start.pointerType !== "mouse" || start.button || start.target.closest(".node, .edge")) return;
  const isOnScrollbar = start.offsetX > scroller.clientWidth || start.offsetY > scroller.clientHeight;
  if (start.target === scroller && isOnScrollbar) return;
  const [left, top] = [scroller.scrollLeft, scroller.scrollTop];
  scroller.setPointerCapture(start.pointerId);
  scroller.onpointermove = (now) => scroller.scrollTo(left + start.x - now.x, top + start.y - now.y);
  scroller.onlostpointercapture = () => (scroller.onpointermove = null);
}
