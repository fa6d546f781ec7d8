// What is taken from Grafana's packages. The tests bundle this once for each version of @grafana/data.
// The entry point of @grafana/scenes needs all of Grafana's user interface, so its files are named one by one.

export * as data from "@grafana/data";
export { VARIABLE_REGEX } from "./node_modules/@grafana/scenes/dist/esm/variables/constants.js";
export { formatRegistry } from "./node_modules/@grafana/scenes/dist/esm/variables/interpolation/formatRegistry.js";
export * as macros from "./node_modules/@grafana/scenes/dist/esm/variables/macros/dataMacros.js";
