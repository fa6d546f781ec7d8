// Reads a JSON list of panels, each with its data frames, variables and time range.
// Writes what each would be handed to draw, after its transformations and overrides.

import "./browser.mjs";

import { readFileSync } from "node:fs";

import { lastValueFrom } from "rxjs";

import { colourArcs, fieldOptions, optionsSet } from "./application.mjs";
import { interpolator } from "./interpolation.mjs";
import { data } from "./libraries.mjs";

const theme = data.createTheme();
const HUES = ["red", "orange", "yellow", "green", "blue", "purple", "transparent"];
const hex = (colour) => data.colorManipulator.asHexString(colour).toLowerCase();
const NAMES = new Map(HUES.map((name) => [hex(theme.visualization.getColorByName(name)), name]));
const named = (colour) => (colour ? (NAMES.get(hex(colour)) ?? colour) : null);

function describe(field, frame, frames) {
  const cells = Array.from(field.values, (value, row) => {
    if (value === undefined) return null;
    const shown = field.display(value);
    const links = field.getLinks({ valueRowIndex: row }).map(({ title, href }) => ({ title, href }));
    return { value, text: data.formattedValueToString(shown), colour: named(shown.color), links };
  });
  return {
    name: field.name,
    title: data.getFieldDisplayName(field, frame, frames),
    type: field.type,
    labels: field.labels ?? {},
    colour: field.config.color?.mode === "fixed" ? named(data.getFieldSeriesColor(field, theme).color) : null,
    custom: field.config.custom ?? {},
    cells,
  };
}

async function prepare({ panel, frames, variables, range }) {
  const replaceVariables = interpolator(variables, range);
  const transformations = panel.transformations ?? [];
  // Grafana would skip an unknown transformation or matcher without a word. These calls throw.
  transformations.forEach(({ id }) => data.standardTransformersRegistry.get(id));
  panel.fieldConfig?.overrides?.forEach(({ matcher }) => data.fieldMatchers.get(matcher.id));

  const fieldConfigRegistry = fieldOptions(panel);
  const prepared = data.applyFieldOverrides({
    data: await lastValueFrom(data.transformDataFrame(transformations, frames.map(data.dataFrameFromJSON))),
    fieldConfig: { defaults: {}, overrides: [], ...panel.fieldConfig },
    fieldConfigRegistry,
    replaceVariables,
    theme,
    timeZone: "utc",
  });
  colourArcs(panel, prepared);
  return {
    ignored: optionsSet(panel).filter((id) => !fieldConfigRegistry.getIfExists(id)),
    frames: prepared.map((frame) => frame.fields.map((field) => describe(field, frame, prepared))),
  };
}

Promise.all(JSON.parse(readFileSync(0, "utf8")).map(prepare)).then((panels) => console.log(JSON.stringify(panels)));
