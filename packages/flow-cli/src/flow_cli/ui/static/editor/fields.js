// The controls for the fields that the server describes. Typing is checked as it goes, and entered on leaving.

import { Refusal } from "../common/api.js";
import { classes, h } from "../common/dom.js";
import { button, select } from "../common/widgets.js";

const PREVIEW_MILLISECONDS = 300;
const MULTILINE = ["text", "code", "json"];
const PROSE = ["text", "choice", "flag"];

const lies = (pointer, within) => `${pointer}/`.startsWith(`${within}/`);

export function fieldRow(session, field, removable = false) {
  const remove =
    removable &&
    button(`Remove ${field.label}`, () => session.edit("remove", field.place), {
      icon: "trash",
      iconOnly: true,
      kind: "quiet",
    });
  const body = { items: itemsField, group: groupField }[field.kind] ?? valueField;
  return h(
    "div",
    { key: field.pointer, class: "entry", "data-pointer": field.pointer },
    body(session, field),
    remove,
  );
}

/** The problems that belong to this field, and to none of those inside it. */
function problemsAt(session, field) {
  const isOwn = ({ pointer }) =>
    lies(pointer, field.pointer) && !field.fields?.some((inner) => lies(pointer, inner.pointer));
  return session.shown.problems.listed
    .filter(isOwn)
    .map((problem) =>
      h(
        "p",
        { class: classes("problem", problem.severity) },
        problem.message,
        problem.hint && ` (${problem.hint})`,
      ),
    );
}

function groupField(session, field) {
  return h(
    "details",
    { class: "group" },
    h("summary", null, field.label, h("span", { class: "type" }, field.text)),
    h(
      "div",
      { class: "fields" },
      field.fields.map((inner) => fieldRow(session, inner)),
      problemsAt(session, field),
    ),
  );
}

function itemsField(session, field) {
  async function onsubmit(event) {
    event.preventDefault();
    const input = event.target.querySelector("input");
    await session.edit("add-item", field.place, input.value.trim());
    [input.value, input.isBeingEdited] = ["", false];
  }
  const oninput = ({ target }) => (target.isBeingEdited = target.value !== "");
  return h(
    "fieldset",
    { class: "items", title: field.help },
    h("legend", null, field.label),
    field.fields.map((inner) => fieldRow(session, inner, true)),
    h(
      "form",
      { onsubmit },
      h("input", {
        "aria-label": `New item in ${field.label}`,
        placeholder: "Name",
        required: true,
        autocomplete: "off",
        oninput,
      }),
      h("button", { class: "button" }, "Add"),
    ),
    problemsAt(session, field),
  );
}

function valueField(session, field) {
  const id = `field${encodeURIComponent(field.pointer)}`;
  const suggests = field.choices.length > 0 && !["choice", "flag"].includes(field.kind);
  return h(
    "div",
    { class: "field" },
    h("label", { for: id, class: "name" }, field.label),
    control(session, field, { id, list: suggests && `${id}-choices`, "aria-describedby": `${id}-help` }),
    suggests &&
      h(
        "datalist",
        { id: `${id}-choices` },
        field.choices.map((value) => h("option", { value })),
      ),
    h("p", { class: "problem refusal", role: "alert", key: "refusal", keep: true }),
    problemsAt(session, field),
    h("small", { id: `${id}-help` }, field.help),
  );
}

function control(session, field, given) {
  const attributes = {
    ...given,
    value: field.text,
    class: !PROSE.includes(field.kind) && "code",
    spellcheck: String(field.kind === "text"),
    autocomplete: "off",
    oninput: ({ target }) => typed(session, field, target),
    onchange: ({ target }) => enter(session, field, target),
    onblur: ({ target }) => enter(session, field, target),
    onkeydown(event) {
      if (event.key !== "Escape" || !event.target.isBeingEdited) return;
      event.stopPropagation();
      event.target.value = field.text;
      enter(session, field, event.target);
    },
  };
  if (MULTILINE.includes(field.kind))
    return h("textarea", { ...attributes, rows: field.kind === "code" ? 5 : 2 });
  if (field.kind !== "choice" && field.kind !== "flag") return h("input", attributes);
  return select(
    attributes,
    [...new Set(["", ...field.choices, field.text])].map((value) => [value, value || "(default)"]),
  );
}

function showRefusal(element, message) {
  element.parentNode.querySelector(".refusal").textContent = message;
}

function typed(session, field, element) {
  [element.isBeingEdited, element.entered] = [true, null];
  clearTimeout(element.previewTimer);
  element.previewTimer = setTimeout(() => {
    session.preview(field.place, element.value).then(
      () => showRefusal(element, ""),
      (error) => showRefusal(element, error.message),
    );
  }, PREVIEW_MILLISECONDS);
}

async function enter(session, field, element) {
  const text = element.value;
  if (!element.isBeingEdited || element.entered === text) return;
  clearTimeout(element.previewTimer);
  element.entered = text;
  try {
    await session.edit("enter", field.place, text);
    showRefusal(element, "");
    if (element.value === text) element.isBeingEdited = false;
  } catch (error) {
    element.entered = null;
    showRefusal(element, error.message);
    await session.settled();
    if (!element.isConnected) throw new Refusal(`${field.label} was not changed: ${error.message}`);
  }
}

export const enterTyping = () => document.activeElement.dispatchEvent(new Event("change"));

/** Enters what is being typed. Throws if a field shows text that the document does not have. */
export async function commitTyping(session) {
  enterTyping();
  await session.settled();
  await new Promise(setTimeout); // lets `enter` show its result
  const refused = document.querySelector(".refusal:not(:empty)");
  if (!refused) return;
  revealField(refused.closest(".entry").dataset.pointer);
  throw new Refusal(`Not saved. Correct this field first, or press Escape in it: ${refused.textContent}`);
}

export function revealField(pointer) {
  const entry = [...document.querySelectorAll(".entry")].findLast((each) =>
    lies(pointer, each.dataset.pointer),
  );
  const element = (entry ?? document.querySelector(".panel")).querySelector(
    "input, textarea, select, button",
  );
  for (let group = element.closest("details"); group; group = group.parentNode.closest("details"))
    group.open = true;
  element.focus();
}
