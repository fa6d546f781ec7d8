// The form that describes a skill. Each control's `data-path` is its place in the skill, as the server's errors name it.

import { el } from "../../dom.js";
import { text } from "../../format.js";
import { button } from "../ui.js";
import { nestedControls } from "./nested-controls.js";
import { DEPENDENCIES, hold, json, labelled, section, typed } from "./shared.js";

const TYPES = ["string", "integer", "number", "boolean", "array", "object", "any"];
const HINTS = { models: "gpt-4o-mini", tools: "glossary", services: "billing", skills: "detect_language@1.0.0" };

const control = (tag, key, attributes) => el(tag, { class: "field", "data-key": key, autocomplete: "off", ...attributes });
const commas = (written) => written.split(",").map((each) => each.trim()).filter(Boolean);

function filled(node, value) {
  node.value = value ?? "";
  return node;
}

function typeChoice(value) {
  const node = control("select", "type");
  node.append(...TYPES.map((type) => new Option(type)));
  return filled(node, value);
}

/** Gives a row and its controls their places. A nested row is read after the row that holds it, and so has the last word. */
function place(row, path) {
  row.dataset.path = path.replace(/\[(\d+)\]/g, ".$1");
  for (const node of row.querySelectorAll("[data-key]")) node.dataset.path = `${row.dataset.path}.${node.dataset.key}`;
}

const NESTED = {
  properties(fields) {
    return rowList("property", fields, fieldRow);
  },
  each(label, shape) {
    const { controls, below, read } = fieldRow(shape, label);
    const node = el("div", { class: "entry", role: "group", "aria-label": label }, ...controls, below);
    return { node, read: (path) => (place(node, path), read(path)) };
  },
};

/** With `each`, it is the row of an array's items or an object's values, which have no name and no default. */
function fieldRow(field = { type: "string", required: true }, each = undefined) {
  const [name, description] = ["name", "description"].map((key) => filled(control("input", key), field[key]));
  const type = typeChoice(field.type);
  const nested = nestedControls(type, field, NESTED);
  const required = el("input", { type: "checkbox", "data-key": "required", checked: field.required });
  const [fallback, allowed] = [control("input", "default"), control("input", "enum", { placeholder: "a, b, c" })];
  const [readDefault, readAllowed] = [hold(fallback, field.default), hold(allowed, field.enum ?? undefined)];
  // A default is for a field that may be left out.
  fallback.oninput = () => fallback.value && (required.checked = false);
  const listed = (written, path) =>
    written.trim().startsWith("[") ? typed(written, "array", path) : commas(written).map((each) => typed(each, type.value, path));
  // Values that were left as they came have the old type. After a change of type they are read as if they were typed now.
  const stale = (value, original) => type.value !== field.type && value != null && value === original;
  const retyped = (value, path) => typed(text(value), type.value, path);
  function defaultValue(path) {
    const value = readDefault((written) => typed(written, type.value, path));
    if (!stale(value, field.default)) return value;
    return value === "" ? undefined : retyped(value, path);
  }
  function allowedValues(path) {
    const values = readAllowed((written) => listed(written, path));
    return stale(values, field.enum) ? values.map((each) => retyped(each, path)) : values;
  }
  const [allowedLabel, descriptionLabel] = [labelled("Allowed values", allowed), labelled("Description", description)];
  const readShape = (path) => ({
    type: type.value,
    enum: allowedValues(`${path}.enum`),
    description: description.value || undefined,
    ...nested.read(path),
  });
  if (each) {
    type.onchange = () => (allowedLabel.hidden = descriptionLabel.hidden = type.value === "any");
    type.onchange();
    const read = (path) => (type.value === "any" && !field.description ? undefined : readShape(path));
    return { controls: [labelled(each, type), allowedLabel, descriptionLabel], below: nested.node, read };
  }
  return {
    controls: [labelled("Name", name), labelled("Type", type), labelled("Default", fallback), allowedLabel, descriptionLabel, el("label", "check", required, "Required")],
    below: nested.node,
    read: (path) => ({ name: name.value.trim(), required: required.checked, default: defaultValue(`${path}.default`), ...readShape(path) }),
  };
}

function exampleRow(example = {}) {
  const side = (key) => filled(control("textarea", key, { rows: 4, placeholder: '{"name": "value"}' }), json(example[key] ?? undefined));
  const [input, output] = [side("input"), side("output")];
  return {
    controls: [labelled("Input, as JSON", input), labelled("Output, as JSON", output)],
    read: (path) => ({
      input: typed(input.value.trim() || "{}", "object", `${path}.input`),
      output: output.value.trim() ? typed(output.value, "object", `${path}.output`) : undefined,
    }),
  };
}

/** Rows that the reader adds and removes. */
function rowList(noun, values, makeRow) {
  const readers = new Map();
  const list = el("div", "entries");
  function add(value) {
    const { controls, below, read } = makeRow(value);
    const remove = button("Remove", () => (row.remove(), readers.delete(row), more.focus()));
    const row = el("div", { class: "entry", role: "group", "aria-label": noun }, ...controls, remove, below);
    readers.set(row, read);
    list.append(row);
    return row;
  }
  const more = button(`Add ${noun === "property" ? "a" : "an"} ${noun}`, () => add().querySelector(".field").focus());
  for (const value of values) add(value);
  const node = el("div", "entries", list, el("div", {}, more));
  function readRows(path) {
    place(node, path);
    return [...readers].map(([row, read], n) => (place(row, `${path}[${n}]`), read(`${path}[${n}]`)));
  }
  return { node, read: readRows };
}

/** The controls, filled from `start`, and a function that reads the skill from them. */
export function skillForm(start) {
  const top = (tag, key, attributes) => filled(control(tag, key, { "data-path": key, ...attributes }), start[key]);
  const name = top("input", "name", { placeholder: "translate_note" });
  const [version, description] = [top("input", "version"), top("textarea", "description", { rows: 1 })];
  const template = top("textarea", "template", { rows: 5, "aria-label": "Template", placeholder: "Translate into English: {text}" });
  const inputs = rowList("input", start.inputs, fieldRow);
  const outputs = rowList("output", start.outputs, fieldRow);
  const examples = rowList("example", start.examples, exampleRow);
  const needs = DEPENDENCIES.map((kind) => {
    const node = control("input", kind, { "data-path": `dependencies.${kind}`, placeholder: HINTS[kind] });
    const names = start.dependencies[kind] ?? [];
    return { kind, node, read: hold(node, names, names.join(", ")) };
  });
  const hint = (words) => el("p", "muted", words);
  return {
    nodes: [
      el("div", "entry identity", labelled("Name", name), labelled("Version", version), labelled("Description", description)),
      section("Inputs", inputs.node),
      section("Outputs", outputs.node),
      section("Examples", examples.node),
      section("Dependencies", hint("Names with commas between."), el("div", "entry", ...needs.map(({ kind, node }) => labelled(kind, node)))),
      section("Template", hint("With a template this is a prompt skill, and needs no code. {name} is an input; {{ and }} are braces."), template),
    ],
    read: () => ({
      name: name.value.trim(),
      version: version.value.trim(),
      description: description.value,
      inputs: inputs.read("inputs"),
      outputs: outputs.read("outputs"),
      examples: examples.read("examples"),
      dependencies: Object.fromEntries(needs.map(({ kind, read }) => [kind, read(commas) ?? []])),
      template: template.value || undefined,
    }),
  };
}
