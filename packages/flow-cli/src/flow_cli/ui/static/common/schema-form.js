// Form controls made from a JSON Schema. The server checks the whole schema; these only collect a value.
//
// Values travel as JSON text, because parsing and writing them again here would round large integers.

import { h } from "./dom.js";
import { labelled, select } from "./widgets.js";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const DEEPEST = 4;

/** Gives an `element`, and `read`, which returns JSON text, or undefined if the field is empty, or throws. */
export function schemaField(name, schema, { required = false, initial, root = schema, depth = 0 } = {}) {
  schema = resolved(schema, root);
  initial ??= "default" in schema ? JSON.stringify(schema.default, null, 2) : undefined;
  const hasFields = schema.type === "object" && Object.keys(schema.properties ?? {}).length > 0;
  if (hasFields && initial === undefined && depth < DEEPEST && namesAllRequired(schema)) {
    return objectField(name, schema, { required, root, depth });
  }
  const { control, read } = controlFor(schema, initial, required);
  const title = [
    schema.title ?? name,
    h("span", { class: "type" }, typeWords(schema), required ? "" : ", optional"),
  ];
  return {
    element: labelled(title, control, schema.description),
    isBlank: () => control.value === "",
    read() {
      try {
        const text = read();
        if (text === undefined && required) throw new Error("it needs a value");
        return text;
      } catch (error) {
        control.focus();
        throw new Error(`${name}: ${error.message}`, { cause: error });
      }
    },
  };
}

function resolved(schema, root) {
  if (typeof schema !== "object") return {};
  if (!schema.$ref?.startsWith?.("#/")) return schema;
  return {
    ...schema.$ref
      .split("/")
      .slice(1)
      .reduce((inner, key) => inner?.[key], root),
    ...schema,
  };
}

const namesAllRequired = (schema) =>
  (schema.required ?? []).every((key) => Object.hasOwn(schema.properties, key));

function objectField(name, schema, { required, root, depth }) {
  const fields = Object.entries(schema.properties).map(([key, inner]) => [
    key,
    schemaField(key, inner, { required: schema.required?.includes(key), root, depth: depth + 1 }),
  ]);
  const isBlank = () => fields.every(([, field]) => field.isBlank());
  const note = schema.description && h("small", null, schema.description);
  return {
    element: h(
      "fieldset",
      null,
      h("legend", null, name),
      note,
      fields.map(([, field]) => field.element),
    ),
    isBlank,
    read() {
      if (!required && isBlank()) return undefined;
      const given = fields
        .map(([key, field]) => [key, field.read()])
        .filter(([, text]) => text !== undefined);
      return `{${given.map(([key, text]) => `${JSON.stringify(key)}:${text}`)}}`;
    },
  };
}

function typeWords(schema) {
  if (schema.enum) return "choice";
  if (schema.type === "array" && schema.items?.type) return `array of ${typeWords(schema.items)}`;
  return [schema.type ?? "text or JSON"].flat().join(" or ");
}

function controlFor(schema, initial, required) {
  if (schema.enum || schema.type === "boolean") return choiceControl(schema.enum ?? [true, false], initial);
  if (schema.type === "integer" || schema.type === "number") return numberControl(initial);
  if (schema.type === "string") return textControl(initial, required);
  return jsonControl(schema, initial);
}

/** Nothing is chosen for the user, so that no one approves or rejects by overlooking a field. */
function choiceControl(values, initial) {
  const words = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : null);
  const options = values.map((value) => [
    JSON.stringify(value),
    words(value) ?? (typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  const control = select({ value: initial ?? "" }, [["", "Choose…"], ...options]);
  return { control, read: () => control.value || undefined };
}

function numberControl(initial) {
  const control = h("input", { inputmode: "decimal", autocomplete: "off", value: initial });
  function read() {
    const text = control.value.trim();
    if (text && !JSON_NUMBER.test(text)) throw new Error("write a number, such as 12 or 0.5");
    return text || undefined;
  }
  return { control, read };
}

function textControl(initial, required) {
  const control = h("textarea", { rows: 1, value: initial?.startsWith('"') ? JSON.parse(initial) : initial });
  const keepsEmpty = required || initial !== undefined;
  return { control, read: () => (control.value || keepsEmpty ? JSON.stringify(control.value) : undefined) };
}

function jsonControl(schema, initial) {
  const takesText = !schema.type || schema.type.includes("string");
  const placeholder = takesText ? null : { array: "[ … ]", object: "{ … }" }[schema.type];
  const attributes = {
    rows: takesText ? 1 : 3,
    class: "code",
    spellcheck: "false",
    placeholder,
    value: initial,
  };
  const control = h("textarea", attributes);
  function read() {
    if (!control.value.trim()) return undefined;
    try {
      JSON.parse(control.value);
      return control.value;
    } catch (error) {
      if (takesText) return JSON.stringify(control.value);
      throw new Error(`write JSON (${error.message})`, { cause: error });
    }
  }
  return { control, read };
}
