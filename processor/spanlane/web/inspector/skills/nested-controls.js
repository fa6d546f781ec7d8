// The part of a field's form that depends on its type: its limits, and what an array or an object holds.

import { el } from "../../dom.js";
import { LIMITS, shapeOf } from "./shapes.js";
import { hold, labelled, typed } from "./shared.js";

/** @typedef {import("./shapes.js").Shape} Shape */
/** @typedef {{ node: HTMLElement, read: (path: string) => any }} Part */
/** @typedef {{ properties: (fields: Shape[]) => Part, each: (label: string, shape: Shape) => Part }} Makers */

/**
 * @param {Record<string, string>} labels
 * @param {Shape} start
 */
function limitControls(labels, start) {
  const limits = Object.entries(labels).map(([key, label]) => {
    const input = el("input", { class: "field", "data-key": key, autocomplete: "off" });
    return { key, node: labelled(label, input), read: hold(input, start[key]) };
  });
  const open = limits.some(({ key }) => key in start);
  return {
    node: el("details", { open }, el("summary", "muted", "Limits"), el("div", "entry", ...limits.map(({ node }) => node))),
    read: (/** @type {string} */ path) =>
      Object.fromEntries(limits.map(({ key, read }) => [key, read((/** @type {string} */ written) => typed(written, "number", `${path}.${key}`))])),
  };
}

/**
 * @param {HTMLSelectElement} type
 * @param {Shape} start
 * @param {Makers} make
 * @returns {Part}
 */
export function nestedControls(type, start, make) {
  const node = el("div", "entries nested");
  // Parts are made when first needed, and kept, so that trying another type loses nothing that was typed.
  const made = new Map();
  const part = (/** @type {unknown} */ key, /** @type {() => Part} */ build) => made.get(key) ?? made.set(key, build()).get(key);

  /** @returns {Record<string, Part>} */
  function parts() {
    const labels = LIMITS[type.value];
    const limits = labels && { limits: part(labels, () => limitControls(labels, start)) };
    if (type.value === "array") return { ...limits, items: part("items", () => make.each("Each item", shapeOf(start.items))) };
    if (type.value !== "object") return { ...limits };
    return {
      properties: part("properties", () => make.properties(start.properties ?? [])),
      values: part("values", () => make.each("Or each value", shapeOf(start.values))),
    };
  }
  const show = () => node.replaceChildren(...Object.values(parts()).map((each) => each.node));
  type.addEventListener("change", show);
  show();

  /** @param {string} path */
  function read(path) {
    const { limits, properties, items, values } = parts();
    const fields = properties?.read(`${path}.properties`);
    return {
      ...limits?.read(path),
      properties: fields?.length ? fields : undefined,
      items: items?.read(`${path}.items`),
      values: values?.read(`${path}.values`),
    };
  }
  return { node, read };
}
