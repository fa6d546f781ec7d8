// The parts that live in Grafana's application and are in no package. They are written here after its source.

import { map } from "rxjs";

import { data } from "./libraries.mjs";

/** The standard options that a type of panel reads, where it doesn't read all of them. */
const STANDARD_OPTIONS_OF = { traces: [], nodeGraph: ["links"] };

const everyField = () => true;
const numbers = (field) => field.type === "number";
const STANDARD_OPTIONS = {
  unit: [data.stringOverrideProcessor, everyField],
  min: [data.numberOverrideProcessor, numbers],
  max: [data.numberOverrideProcessor, numbers],
  decimals: [data.numberOverrideProcessor, numbers],
  displayName: [data.displayNameOverrideProcessor, everyField, { expandTemplateVars: true }],
  color: [data.identityOverrideProcessor, everyField],
  noValue: [data.stringOverrideProcessor, everyField],
  links: [data.dataLinksOverrideProcessor, everyField],
  mappings: [data.valueMappingsOverrideProcessor, everyField],
  thresholds: [data.thresholdsOverrideProcessor, everyField],
};

/** The ids of the field options that a panel's JSON sets. */
export function optionsSet({ fieldConfig }) {
  const { custom = {}, ...standard } = fieldConfig?.defaults ?? {};
  const overridden = (fieldConfig?.overrides ?? []).flatMap((override) => override.properties.map(({ id }) => id));
  return [...new Set([...Object.keys(standard), ...Object.keys(custom).map((name) => `custom.${name}`), ...overridden])];
}

/** The field options that a panel reads. Custom ones pass as they are, and types.mjs checks their names. */
export function fieldOptions(panel) {
  const only = STANDARD_OPTIONS_OF[panel.type];
  const standard = (only ?? Object.keys(STANDARD_OPTIONS)).map((id) => {
    const [process, shouldApply, settings] = STANDARD_OPTIONS[id];
    return { id, path: id, process, shouldApply, settings };
  });
  const custom = (only ? [] : optionsSet(panel).filter((id) => id.startsWith("custom."))).map((id) => ({
    id,
    path: id.slice("custom.".length),
    isCustom: true,
    process: data.identityOverrideProcessor,
    shouldApply: everyField,
  }));
  return new data.FieldConfigOptionsRegistry(() => [...standard, ...custom]);
}

/** One frame for each combination of the named fields, which become labels. */
function partition(frame, { fields: names, keepFields }) {
  const keys = frame.fields.filter((field) => names.includes(field.name));
  const kept = frame.fields.filter((field) => keepFields || !keys.includes(field));
  const groups = new Map();
  for (let row = 0; row < frame.length; row++) {
    const labels = JSON.stringify(Object.fromEntries(keys.map((key) => [key.name, String(key.values[row])])));
    groups.set(labels, [...(groups.get(labels) ?? []), row]);
  }
  return [...groups].map(([labels, rows]) => ({
    name: frame.name,
    length: rows.length,
    fields: kept.map(({ name, type, values }) => ({
      name,
      type,
      config: {},
      labels: JSON.parse(labels),
      values: rows.map((row) => values[row]),
    })),
  }));
}

const partitionByValues = {
  id: "partitionByValues",
  operator: (options) => map((frames) => frames.slice(0, 1).flatMap((frame) => partition(frame, options))),
};

// The oldest version reads `transformation` as an object, and the newest calls it.
data.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(data.standardTransformers)), partitionByValues].map((info) => ({
    id: info.id,
    transformation: Object.assign(() => info, { operator: info.operator, defaultOptions: info.defaultOptions }),
  })),
);

/** The node graph colours an arc from its options, and finds the field by its name in lower case. */
export function colourArcs(panel, frames) {
  for (const arc of panel.options?.nodes?.arcs ?? []) {
    const field = frames.flatMap((frame) => frame.fields).find(({ name }) => name.toLowerCase() === arc.field);
    if (field) field.config.color = { mode: "fixed", fixedColor: arc.color };
  }
}
