// A version's contract, as tables and as JSON Schema.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { UNKNOWN, copyButton } from "../ui.js";
import { typeInWords, withNested } from "./shapes.js";
import { grid, json, section, skillPath } from "./shared.js";

const COLUMNS = [["Name", "name"], ["Type"], ["Required"], ["Default"], ["Allowed values"], ["Description", "wide"]];

const code = (value) => (value === undefined ? UNKNOWN : el("code", {}, JSON.stringify(value)));

const fieldRow = (field) => [
  el("code", {}, field.name),
  typeInWords(field),
  field.required === undefined ? UNKNOWN : field.required ? "Yes" : "No",
  code(field.default),
  code(field.enum ?? undefined),
  field.description || UNKNOWN,
];

const exampleRow = ({ input, output }) => [input, output].map((side) => (side ? el("pre", {}, json(side)) : UNKNOWN));

const listed = (columns, rows) => (rows.length ? grid("even", columns, rows) : el("p", "muted", "None."));

export const contractTab = ({ skill }) => [
  section("Inputs", listed(COLUMNS, skill.inputs.flatMap(withNested).map(fieldRow))),
  section("Outputs", listed(COLUMNS, skill.outputs.flatMap(withNested).map(fieldRow))),
  skill.template != null && section("Template", el("pre", "block", skill.template)),
  section("Examples", listed([["Input"], ["Output"]], skill.examples.map(exampleRow))),
];

export async function schemaTab({ ref, signal }) {
  const { input, output } = await get(skillPath(ref, "schema"), {}, signal);
  const side = (title, schema) =>
    el("section", {}, el("div", "toolbar", el("h2", "spacer", title), copyButton(json(schema))), el("pre", "block", json(schema)));
  return [el("div", "sides", side("Input", input), side("Output", output))];
}
