// What the skills pages share: references, small elements, and typed values as text.

import { el } from "../../dom.js";
import { text } from "../../format.js";
import { parse } from "../../stream.js";
import { badge, href, table } from "../ui.js";

export const DEPENDENCIES = ["models", "tools", "services", "skills"];

export const refOf = ({ name, version }) => `${name}@${version}`;

export const skillPath = (ref, ...more) => ["skills", ...[ref, ...more].map(encodeURIComponent)].join("/");

export const skillHref = (ref, query) => href(["skills", ref], query).replace("%40", "@");

export const kindBadge = (kind) => badge(kind, kind === "prompt" ? "purple" : "");

export const json = (value) => (value === undefined ? "" : JSON.stringify(value, null, 2));

export const section = (title, ...content) => el("section", {}, el("h2", {}, title), ...content);

export const labelled = (label, ...content) => el("label", "labelled", el("span", {}, label), ...content);

export const notice = (tone, ...content) => el("div", { class: `notice ${tone}`, role: tone === "red" && "alert" }, ...content);

/** A table of rows of cells, each aligned as its column. */
export function grid(kind, columns, rows) {
  const row = (cells) => el("tr", {}, ...cells.map((cell, n) => el("td", columns[n][1] ?? {}, cell)));
  return table(kind, columns, el("tbody", {}, ...rows.map(row)));
}

/** Tabs that are links. `choices` maps a value to its label, and `address` gives its URL. */
export function tabs(choices, chosen, address) {
  const tab = ([value, label]) => el("a", { role: "tab", href: address(value), "aria-selected": String(value === chosen) }, label);
  return el("div", { class: "tabs", role: "tablist" }, ...Object.entries(choices).map(tab));
}

/** A value from what was typed: a string as it is, any other type as JSON. `field` names the place in an error. */
export function typed(written, type, field) {
  if (type === "string") return written;
  const value = parse(written);
  const refuse = (problem) => Object.assign(new Error(`${field}: ${problem}`), { field });
  if (value === undefined) {
    const like = { integer: "3", number: "1.5", boolean: "true", array: '["a", "b"]', object: '{"key": "value"}', any: '"text" or 3' };
    throw refuse(`write it as JSON, like ${like[type]}.`);
  }
  const inexact = type === "integer" && Number.isInteger(value) && !Number.isSafeInteger(value);
  if (inexact || Math.abs(typeof value === "number" && value) === Infinity) throw refuse("this number is too large for a browser.");
  return value;
}

/** Shows `value` in a control, and returns its reader. An untouched value comes back as it was, even "" or null. */
export function hold(control, value, shown = text(value)) {
  control.value = shown;
  const untouched = control.value;
  return (read) => (control.value === untouched ? value : control.value === "" ? undefined : read(control.value));
}

/** Marks and focuses the control whose `data-path` best matches a path such as "inputs[1].default". */
export function highlight(form, path) {
  for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
  const places = new Map([...form.querySelectorAll("[data-path]")].map((node) => [node.dataset.path, node]));
  for (const steps = path?.match(/[^.[\]]+/g) ?? []; steps.length; steps.pop()) {
    const place = places.get(steps.join("."));
    if (!place) continue;
    place.ariaInvalid = "true";
    (place.querySelector(".field, button") ?? place).focus();
    return place;
  }
}
