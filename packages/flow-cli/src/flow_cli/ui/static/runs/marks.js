// How a run's state shows on its graph.

import { svg } from "../common/dom.js";
import { number, plural } from "../common/format.js";
import { icon } from "../common/icons.js";

const METER_INSET = 10;
const ITEM_ORDER = ["done", "failed", "waiting", "running", "retrying", "cancelled", "interrupted"];

export const orderedCounts = (counts) =>
  ITEM_ORDER.filter((status) => counts[status]).map((status) => [status, counts[status]]);

export function nodeMarks(box, states) {
  const state = states.get(box.id);
  if (!state) return box.kind === "boundary" ? {} : { look: "pending", words: "not reached" };
  const items = orderedCounts(state.items ?? {});
  const words = [
    state.status,
    state.turns > 1 && plural(state.turns, "round"),
    state.items && plural(state.count, "item"),
    ...items.map(([status, count]) => `${number(count)} ${status}`),
  ];
  const tally = [
    state.items && progress(state.items.done ?? 0, state.count),
    state.turns > 1 && `×${state.turns}`,
  ]
    .filter(Boolean)
    .join(" ");
  return {
    look: state.status,
    words: words.filter(Boolean).join(", "),
    text: tally,
    extras: () => [meter(box, items, state.count), tag(tally, box), seal(state.status)],
  };
}

const progress = (done, count) => (done === count ? number(count) : `${number(done)}/${number(count)}`);

const seal = (status) =>
  svg("g", { class: "seal" }, svg("circle", { r: 9 }), icon(status, { x: -6, y: -6, width: 12, height: 12 }));

function tag(text, box) {
  const width = text.length * 6.2 + 12;
  const left = Math.max(box.width + 8 - width, box.width / 2 + 7); // clear of an arrow into the middle
  return (
    text &&
    svg(
      "g",
      { class: "tally", transform: `translate(${left} -9)` },
      svg("rect", { width, height: 16, rx: 8 }),
      svg("text", { x: width / 2, y: 11.5 }, text),
    )
  );
}

/** A fan-out's items by status. One failure in ten thousand still gets a visible share. */
function meter(box, items, count) {
  const room = box.width - 2 * METER_INSET;
  const widths = items.map(([, each]) => Math.max(4, (room * each) / count));
  const squeeze = Math.min(1, room / widths.reduce((sum, width) => sum + width, 0));
  let end = METER_INSET;
  return items.map(([status], at) => {
    const width = widths[at] * squeeze;
    return svg("rect", {
      class: `share ${status}`,
      x: (end += width) - width,
      y: box.height - 6,
      width,
      height: 3,
      rx: 1,
    });
  });
}

/** An edge is faded if it cannot have carried anything, as far as the record tells. */
export function edgeLook({ source, target, kind }, states, firings) {
  if (kind === "loop") return !firings[`${source}->${target}`] && "unused";
  const [from, to] = [source, target].map((id) =>
    id === "$in" || id === "$output" ? "done" : states.get(id)?.status,
  );
  const hasFed = from === (kind === "failed" ? "failed" : "done") && to && to !== "skipped";
  return !hasFed && "unused";
}
