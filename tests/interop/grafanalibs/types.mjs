// Reads a JSON list of dashboards, and writes a list of the settings that the types of @grafana/schema refuse.
// A version ignores a setting that it doesn't know, so one version must know each, and none may refuse its value.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import ts from "typescript";

const VERSIONS = {
  "oldest-schema": "dist/esm/raw/composable",
  "@grafana/schema": "dist/types/raw/composable",
};
const UNKNOWN_PROPERTY = [2353, 2561];
/** JSON spells an enum as its text, and leaves out what has a default. */
const AS_JSON = `type Json<T> = unknown extends T ? T : T extends string ? \`\${T}\`
  : T extends (infer Item)[] ? Json<Item>[] : T extends object ? { [Key in keyof T]?: Json<T[Key]> } : T;`;

const isObject = (value) => value?.constructor === Object && Object.keys(value).length > 0;
const nested = (id, value) => id.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);

/** The value split into copies that each hold one leaf, so that each gets its own verdict. */
function leaves(value) {
  if (Array.isArray(value) && value.length) return value.flatMap(leaves).map((leaf) => [leaf]);
  if (!isObject(value)) return [value];
  return Object.entries(value).flatMap(([key, inner]) => leaves(inner).map((leaf) => ({ [key]: leaf })));
}

function* settings({ panels, ...dashboard }) {
  // An annotation's query has the data source's own type, which is not in the schema.
  const list = (dashboard.annotations?.list ?? []).map((annotation) => ({ ...annotation, target: {} }));
  yield { where: dashboard.uid, type: "Dashboard", value: { ...dashboard, annotations: { list } } };
  for (const { options = {}, ...panel } of panels.flatMap((each) => (each.type === "row" ? each.panels : [each]))) {
    const where = `${dashboard.uid}: ${panel.title}`;
    const { defaults = {}, overrides = [] } = panel.fieldConfig ?? {};
    const overridden = overrides.flatMap((override) => override.properties.map(({ id, value }) => nested(id, value)));
    yield { where, type: "Panel", value: { ...panel, fieldConfig: { overrides } } };
    yield { where, type: "Options", panel: panel.type, value: options };
    for (const { custom = {}, ...standard } of [defaults, ...overridden]) {
      yield { where, type: "FieldConfig", value: standard };
      yield { where, type: "FieldConfig", panel: panel.type, value: custom };
    }
  }
}

function typeName(version, { type, panel }) {
  if (!panel) return `import("${version}").${type}`;
  // The oldest schema has a table's field options only among its common types.
  if (panel === "table" && type === "FieldConfig") return `import("${version}").TableFieldOptions`;
  const folder = join(import.meta.dirname, "node_modules", version, VERSIONS[version], panel.replace("-", "").toLowerCase());
  const file = readdirSync(folder, { recursive: true }).find((name) => name.endsWith(".d.ts"));
  return `import(${JSON.stringify(join(folder, file.replace(".d.ts", "")))}).${type}`;
}

/** For each case, the compiler's complaint or undefined. */
function complaints(version, cases) {
  const path = join(import.meta.dirname, "settings.ts");
  const lines = cases.map((each, n) => `const _${n}: Json<${typeName(version, each)}> = ${JSON.stringify(each.value)};`);
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.Preserve, types: [] };
  // The panels' types import the schema by its name, which must mean this version.
  options.paths = { "@grafana/schema": [join(import.meta.dirname, "node_modules", version)] };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => (name === path ? [...lines, AS_JSON].join("\n") : ts.sys.readFile(name));
  const program = ts.createProgram([path], options, host);
  const found = [];
  for (const error of ts.getPreEmitDiagnostics(program, program.getSourceFile(path))) {
    found[error.file.getLineAndCharacterOfPosition(error.start).line] = error;
  }
  return found;
}

const cases = JSON.parse(readFileSync(0, "utf8"))
  .flatMap((dashboard) => [...settings(dashboard)])
  .filter(({ value }) => isObject(value))
  .flatMap((setting) => leaves(setting.value).map((value) => ({ ...setting, value })));
const verdicts = Object.keys(VERSIONS).map((version) => complaints(version, cases));
const refused = cases.flatMap(({ where, value }, n) => {
  const errors = verdicts.map((verdict) => verdict[n]);
  const error = errors.every(Boolean) ? errors.at(-1) : errors.find((each) => each && !UNKNOWN_PROPERTY.includes(each.code));
  return error ? [`${where}: ${JSON.stringify(value)}: ${ts.flattenDiagnosticMessageText(error.messageText, " ")}`] : [];
});
console.log(JSON.stringify(refused));
