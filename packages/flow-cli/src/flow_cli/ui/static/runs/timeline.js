// A bar for each activation in the frame, with the critical path picked out.

import { classes, h } from "../common/dom.js";
import { duration, number } from "../common/format.js";
import { icon } from "../common/icons.js";
import { pager } from "../common/widgets.js";

const NAMES_ON_PATH = 12;

const placed = ([start, end]) => `--start: ${start}; --length: ${(end - start).toFixed(5)}`;

export function timeline(view, { rows, more, seconds, folds, critical }, place, selectedTurn) {
  const path = critical.slice(0, NAMES_ON_PATH).join(" → ") + (critical.length > NAMES_ON_PATH ? " → …" : "");
  const gaps = () =>
    folds.map((fold) =>
      h("span", {
        class: "fold",
        style: placed(fold.span),
        title: `${duration(fold.seconds)} of waiting, shortened`,
      }),
    );
  return [
    h(
      "header",
      null,
      h("h2", null, "Timeline"),
      path && h("p", { class: "path", title: path }, h("span", { class: "key" }), "Critical path: ", path),
      h("span", { class: "figure muted" }, rows.length > 0 && duration(seconds)),
    ),
    h(
      "div",
      { class: "rows" },
      rows.map((row) => timelineRow(view, row, gaps(), row.node === place.node && row.turn === selectedTurn)),
      pager(place.rows, more, (page) => view.go({ ...place, rows: page })),
    ),
  ];
}

function timelineRow(view, row, gaps, isSelected) {
  const link = {
    href: view.href({ node: row.node, turn: row.turn }),
    "aria-current": isSelected,
    key: `${row.node} ${row.turn}`,
  };
  const count = row.count == null ? "" : ` ×${number(row.count)}`;
  const spent = row.tokens > 0 && `${number(row.tokens)} tok`;
  const took = row.reused ? "reused" : row.status === "skipped" ? "skipped" : duration(row.seconds);
  const words = [
    row.label + count,
    spent,
    took,
    row.status !== took && row.status,
    row.critical && "on the critical path",
  ];
  return h(
    "a",
    {
      ...link,
      class: classes("row", row.status, row.critical && "critical"),
      "aria-label": words.filter(Boolean).join(", "),
    },
    icon(row.status),
    h("span", { class: "label" }, row.label, count && h("span", { class: "muted" }, count)),
    h(
      "span",
      { class: "track" },
      row.status !== "skipped" && h("span", { class: "span", style: placed(row.span) }),
      row.failed_attempts.map((span) => h("span", { class: "span failed attempt", style: placed(span) })),
      gaps,
    ),
    h("span", { class: "figure muted" }, spent),
    h("span", { class: "figure" }, took),
  );
}
