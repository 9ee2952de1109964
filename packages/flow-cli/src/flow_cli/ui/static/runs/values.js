// Recorded values and errors, as text.

import { classes, h } from "../common/dom.js";
import { number, plural } from "../common/format.js";
import { icon } from "../common/icons.js";
import { button, focusIfLong, section } from "../common/widgets.js";

const JSON_TOKEN = /("(?:[^"\\\n]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;
const LONGEST_COLOURED = 20_000;

/** `value` is `{text, json, cut}`, where `cut` counts the characters that the server left out. */
export function block(view, value, style) {
  const isColoured = value.json && value.text.length <= LONGEST_COLOURED;
  const content = isColoured ? coloured(value.text) : value.text || h("span", { class: "muted" }, "(empty)");
  return h(
    "div",
    { class: classes("block", style) },
    h("pre", focusIfLong(value.text), content),
    value.cut > 0 && button(`Show ${number(value.cut)} more characters`, view.showWhole, { kind: "quiet" }),
  );
}

function coloured(text) {
  const kind = (token) =>
    token.endsWith(":") ? "json-key" : token.startsWith('"') ? "json-text" : "json-literal";
  return text.split(JSON_TOKEN).map((part, at) => (at % 2 ? h("span", { class: kind(part) }, part) : part));
}

export function ports(view, title, pairs) {
  return (
    pairs.length > 0 &&
    section(
      title,
      h(
        "dl",
        { class: "ports" },
        pairs.map(([name, value]) => [h("dt", null, name), h("dd", null, block(view, value))]),
      ),
    )
  );
}

/** Each leads to the activation that went wrong, however deep it lies. */
export function failures(view, { count, listed } = { count: 0 }) {
  return (
    count > 0 &&
    section(
      plural(count, "failure"),
      h(
        "div",
        { class: "failures" },
        listed.map(({ label, error, place }) =>
          h(
            "a",
            { class: "failure failed", key: label, href: view.href({ ...place, rows: null }) },
            icon("failed"),
            h("strong", null, label),
            h("span", null, error),
            icon("right"),
          ),
        ),
      ),
      count > listed.length && h("p", { class: "muted" }, `These are the first ${listed.length}.`),
    )
  );
}
