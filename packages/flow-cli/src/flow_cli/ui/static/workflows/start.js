// The form that starts a run, made from the workflow's signature.

import { call } from "../common/api.js";
import { h } from "../common/dom.js";
import { go } from "../common/routes.js";
import { schemaField } from "../common/schema-form.js";
import { button, dialog, labelled, select } from "../common/widgets.js";

export async function askToStart(file) {
  const { name, description, inputs, providers } = await call("workflows/signature", { file });
  const fields = inputs.map(inputField);
  const dryRun = h("input", { type: "checkbox" });
  const provider = select(null, [["", "The workflow's"], ...providers.map((each) => [each])]);
  const model = h("input", { placeholder: "The workflow's" });
  const ceiling = h("input", { type: "number", min: 1, placeholder: "None" });

  async function start() {
    const given = await Promise.all(fields.map((field) => field.read()));
    const collect = (kind) =>
      Object.fromEntries(given.filter((each) => each[kind]).map((each) => [each.name, each[kind]]));
    const { run } = await call("runs/start", {
      file,
      inputs: collect("text"),
      uploads: collect("upload"),
      dry_run: dryRun.checked,
      provider: provider.value || null,
      model: model.value.trim() || null,
      max_tokens: ceiling.valueAsNumber || null,
    });
    go("run", { id: run });
  }

  dialog(
    `Run ${name}`,
    "Start",
    start,
    description && h("p", { class: "muted" }, description),
    fields.map((field) => field.element),
    h(
      "label",
      { class: "check" },
      dryRun,
      "Dry run",
      h("small", null, "No model is called; scripts still run."),
    ),
    h(
      "details",
      null,
      h("summary", null, "Model and budget"),
      h(
        "div",
        { class: "columns" },
        labelled("Provider", provider),
        labelled("Model", model),
        labelled("Token ceiling", ceiling),
      ),
    ),
  );
}

/** An input that is left at its default is not sent, and one from a file is read as `--input-file` reads it. */
function inputField({ name, schema, required, default: initial }) {
  const typed = schemaField(name, schema, { required: required && initial === undefined, initial });
  const picker = h("input", {
    type: "file",
    hidden: true,
    "aria-label": `File for ${name}`,
    onchange: showSource,
  });
  const chosen = h("p", { class: "chosen", hidden: true });
  const toggle = button("From a file…", () => (picker.value ? clear() : picker.click()), { kind: "quiet" });
  const takesFile = !schema.enum && !["boolean", "integer", "number"].includes(schema.type);
  let isTouched = false;

  function showSource() {
    [typed.element.hidden, chosen.hidden] = [!!picker.value, !picker.value];
    chosen.replaceChildren(h("strong", null, name), " is read from ", h("code", null, picker.files[0]?.name));
    toggle.textContent = picker.value ? "Type it instead" : "From a file…";
  }

  function clear() {
    picker.value = "";
    showSource();
  }

  async function read() {
    const [file] = picker.files;
    if (file) return { name, upload: [file.name, await base64Of(file)] };
    if (initial !== undefined && !isTouched) return {};
    return { name, text: typed.read() };
  }

  const element = h(
    "div",
    { class: "input", oninput: () => (isTouched = true) },
    typed.element,
    chosen,
    takesFile && [toggle, picker],
  );
  return { element, read };
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
