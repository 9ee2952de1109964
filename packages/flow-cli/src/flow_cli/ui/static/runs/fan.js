// The items of a fan-out: a square for each, a page at a time, and ways to jump to those that matter.

import { h } from "../common/dom.js";
import { number, plural } from "../common/format.js";
import { integerOr } from "../common/routes.js";
import { badge, button, section, stepper } from "../common/widgets.js";
import { orderedCounts } from "./marks.js";

export function fanItems(view, { id: node, turn, fan }) {
  const { count, item, first, statuses } = fan;
  const toItem = (index) =>
    index != null && index >= 0 && index < count && (() => view.go({ node, turn, item: index }));
  const jump = (label, action) => action && button(label, action, { kind: "quiet" });
  const index = h("input", {
    "aria-label": "Item",
    inputmode: "numeric",
    placeholder: "item",
    value: item ?? "",
    oninput: ({ target }) => (target.isBeingEdited = true),
    onchange({ target }) {
      target.isBeingEdited = false;
      view.go({ node, turn, item: integerOr(null, target.value.trim()) });
    },
  });
  // The squares are for the pointer; the keyboard has the stepper and the jumps.
  const squares = statuses.map((status, at) =>
    h("a", {
      class: status,
      href: view.href({ node, turn, item: first + at }),
      title: `Item ${first + at}: ${status}`,
      tabindex: -1,
      "aria-current": first + at === item,
    }),
  );
  return section(
    plural(count, "item"),
    count > 0 && [
      h(
        "div",
        { class: "line" },
        orderedCounts(fan.counts).map(([status, each]) => badge(status, `${number(each)} ${status}`)),
        h(
          "div",
          { class: "buttons" },
          jump("All items", item != null && (() => view.go({ node, turn }))),
          jump("Slowest", toItem(fan.slowest)),
          jump("Next failed", toItem(fan.next_failed)),
          stepper(index, "item", toItem((item ?? 0) - 1), toItem((item ?? -1) + 1)),
        ),
      ),
      h("div", { class: "squares" }, squares),
      statuses.length < count &&
        h("small", null, `Items ${number(first)} to ${number(first + statuses.length - 1)}`),
    ],
  );
}
