// Line icons on a 16-pixel grid. Each status has its own, so colour is never the only sign of one.

import { svg } from "./dom.js";

const CHECK = "M3.5 8.5l3 3 6-7";
const PAUSE = "M6 4v8M10 4v8";
const REPEAT = "M2.5 8a5.5 5.5 0 1 0 1.8-4.1L2.5 5.5M2.5 2.5v3h3";
const PATHS = {
  done: CHECK,
  succeeded: CHECK,
  failed: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  running: "M8 3a5 5 0 1 1-5 5",
  retrying: REPEAT,
  waiting: PAUSE,
  paused: PAUSE,
  skipped: "M4 4.5L7.5 8 4 11.5M8.5 4.5L12 8l-3.5 3.5",
  cancelled: "M4.5 4.5h7v7h-7z",
  interrupted: "M8 3.5v5.5M8 12.4v.1",
  pending: "M4.5 8h7",
  play: "M4.5 3v10l8.5-5z",
  repeat: REPEAT,
  edit: "M2.5 13.5l.7-3.2 7.8-7.8 2.5 2.5-7.8 7.8zM9.5 4l2.5 2.5",
  flask: "M5.5 2h5M6.5 2v4.5L3 12.5a1 1 0 0 0 .9 1.5h8.2a1 1 0 0 0 .9-1.5L9.5 6.5V2M4.5 10h7",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  arrow: "M2.5 8h11M9.5 4l4 4-4 4",
  undo: "M5.5 3l-3 3 3 3M2.5 6h7.5a3.5 3.5 0 0 1 0 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.8h3l1-1.8H14",
  graph: "M6 2h4v3.5H6zM1.5 10.5h4V14h-4zM10.5 10.5h4V14h-4zM8 5.5V8M3.5 10.5V8h9v2.5",
};

export function icon(name, attributes = {}) {
  const fixed = { class: `icon ${name}-icon`, viewBox: "0 0 16 16", "aria-hidden": true };
  return svg("svg", { ...fixed, ...attributes }, svg("path", { d: PATHS[name] }));
}
