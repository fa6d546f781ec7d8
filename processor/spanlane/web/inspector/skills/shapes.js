// What a value must be like: its type, its limits and what it holds.

/** @typedef {Record<string, any>} Shape A field, or the shape of an array's items or an object's values. */

const LENGTHS = { min_length: "Min length", max_length: "Max length" };
const RANGES = { minimum: "At least", exclusive_minimum: "Above", maximum: "At most", exclusive_maximum: "Below" };

/** @type {Record<string, Record<string, string>>} The limits that each type can have, with their labels. */
export const LIMITS = { string: LENGTHS, array: LENGTHS, integer: RANGES, number: RANGES };

/**
 * A contract may spell the shape of items or values as just a type.
 * @param {Shape | string | undefined} given
 * @returns {Shape}
 */
export const shapeOf = (given = "any") => (typeof given === "string" ? { type: given } : given);

/** @param {Shape} shape */
export function typeInWords(shape) {
  const held = shape.items ?? shape.values;
  const limits = Object.entries(LIMITS[shape.type] ?? {}).filter(([key]) => key in shape);
  const type = held ? `${shape.type} of ${shapeOf(held).type}` : shape.type;
  return [type, ...limits.map(([key, label]) => `${label.toLowerCase()} ${shape[key]}`)].join(", ");
}

/**
 * The shape and all that is nested in it, each named by its path.
 * @param {Shape} shape
 * @returns {Shape[]}
 */
export function withNested(shape) {
  const nested = (shape.properties ?? []).map((/** @type {Shape} */ field) => ({ ...field, name: `${shape.name}.${field.name}` }));
  if (typeof shape.items === "object") nested.push({ ...shape.items, name: `${shape.name}[]` });
  if (typeof shape.values === "object") nested.push({ ...shape.values, name: `${shape.name}.*` });
  return [shape, ...nested.flatMap(withNested)];
}
