// Small parts that several pages use.

import { classes, h } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 6000;
const [LONG_CHARACTERS, LONG_LINES] = [300, 8];

export const badge = (status, text = status) => h("span", { class: `badge ${status}` }, icon(status), text);

export const dryRunTag = (run) => run.dry_run && h("span", { class: "tag" }, "dry run");

export const runBadges = (run) => [
  badge(run.status),
  run.failures > 0 && run.status !== "failed" && badge("failed", `${number(run.failures)} failed`),
  dryRunTag(run),
];

/** It ignores presses while its action is under way, so that a double click does not start two runs. */
export function button(label, action, { icon: name, kind, iconOnly, disabled, title } = {}) {
  async function onclick({ currentTarget: pressed }) {
    if (pressed.isBusy || disabled) return;
    [pressed.isBusy, pressed.ariaBusy] = [true, true];
    try {
      await action();
    } finally {
      [pressed.isBusy, pressed.ariaBusy] = [false, null];
    }
  }
  const attributes = {
    type: "button",
    key: label,
    class: classes("button", kind, iconOnly && "square"),
    onclick,
  };
  const naming = { title: title ?? (iconOnly && label), "aria-label": iconOnly && label };
  // A button that is `disabled` would drop the keyboard's focus.
  return h(
    "button",
    { ...attributes, ...naming, "aria-disabled": !!disabled },
    name && icon(name),
    !iconOnly && label,
  );
}

export const linkButton = (label, href, name) => h("a", { class: "button", href }, name && icon(name), label);

export function stepper(label, noun, previous, next) {
  const step = (name, action, arrow) =>
    button(`${name} ${noun}`, action, { icon: arrow, iconOnly: true, kind: "quiet", disabled: !action });
  return h(
    "div",
    { class: "stepper", key: noun },
    step("Previous", previous, "left"),
    label,
    step("Next", next, "right"),
  );
}

export function pager(page, hasMore, turnTo) {
  const [previous, next] = [page > 0 && (() => turnTo(page - 1)), hasMore && (() => turnTo(page + 1))];
  return (
    (previous || next) && h("div", { class: "pager" }, stepper(`Page ${page + 1}`, "page", previous, next))
  );
}

export function select(attributes, options) {
  return h(
    "select",
    attributes,
    options.map(([value, label = value]) => h("option", { value }, label)),
  );
}

export const empty = (name, title, ...text) =>
  h("div", { class: "empty" }, icon(name), h("h2", null, title), h("p", null, text));

export const trouble = (error) => empty("interrupted", "This cannot be shown", error.message);

export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs
      .filter(Boolean)
      .map(([name, value]) => h("div", { key: name }, h("dt", null, name), h("dd", null, value))),
  );

/** Text this long may have to be scrolled, which the keyboard can do only once it has the focus. */
export const focusIfLong = (text) => ({
  tabindex: (text.length > LONG_CHARACTERS || text.split("\n").length > LONG_LINES) && 0,
});

export const section = (title, ...children) => h("section", { key: title }, h("h3", null, title), children);

export function toast(text, status = "done") {
  const dismiss = () => note.remove();
  const close = button("Dismiss", dismiss, { icon: "failed", iconOnly: true, kind: "quiet" });
  const note = h("div", { class: `toast ${status}` }, h("p", null, text), close);
  document.getElementById("toasts").replaceChildren(note);
  if (status !== "failed") setTimeout(dismiss, TOAST_MILLISECONDS);
}

/** A form that shows what `submit` throws, and keeps what was typed. Ctrl-Enter submits it from a text area. */
export function form(label, submit, content, otherButtons = []) {
  const problem = h("p", { class: "problem", role: "alert" });
  const send = h("button", { class: "button primary" }, label);
  async function onsubmit(event) {
    event.preventDefault();
    if (send.ariaBusy) return;
    [send.ariaBusy, problem.textContent] = [true, ""];
    try {
      await submit();
    } catch (error) {
      problem.textContent = error.message;
    }
    send.ariaBusy = null;
  }
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  }
  const fields = h("div", { class: "fields" }, content);
  return h(
    "form",
    { onsubmit, onkeydown },
    fields,
    problem,
    h("div", { class: "buttons" }, otherButtons, send),
  );
}

/** A modal `form` that closes once `submit` has succeeded. */
export function dialog(title, label, submit, ...content) {
  const close = () => box.close();
  const body = form(label, () => Promise.resolve(submit()).then(close), content, button("Close", close));
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, h("h2", null, title), body);
  document.body.append(box);
  box.showModal();
}

export const labelled = (name, control, help) =>
  h(
    "div",
    { class: "field" },
    h("label", null, h("span", { class: "name" }, name), control),
    help && h("small", null, help),
  );
