// Shows numbers as they were recorded. Parsing alone would turn 10.50 into 10.5, and round a long id.

/** The fields of an event or a diff that hold what an app sent. */
const RECORDED = /"(?:args|before|after)":/;
/** @type {WeakMap<object, Map<string, unknown>>} */
const spellings = new WeakMap();
/** Older browsers lack this, and show the parsed number. */
const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (JSON);

/**
 * @this {object}
 * @param {string} key
 * @param {unknown} value
 * @param {{ source?: string }} [context]
 */
function remember(key, value, context) {
  if (rawJSON && typeof value === "number" && context?.source && context.source !== String(value)) {
    spellings.set(this, (spellings.get(this) ?? new Map()).set(key, rawJSON(context.source)));
  }
  return value;
}

/**
 * The value of some JSON, or undefined. Its numbers are ordinary ones, whose spelling `recorded` can look up.
 * @param {string} json
 */
export function parseReply(json) {
  try {
    return JSON.parse(json, RECORDED.test(json) ? remember : undefined);
  } catch {
    return undefined;
  }
}

/**
 * A field of a parsed reply, in a form that `JSON.stringify` writes as it was recorded.
 * @param {Record<string, unknown>} holder
 * @param {string} key
 */
export const recorded = (holder, key) => spellings.get(holder)?.get(key) ?? holder[key];

/**
 * The replacer that makes `JSON.stringify` write every number as it was recorded.
 * @this {object}
 * @param {string} key
 * @param {unknown} value
 */
export function asRecorded(key, value) {
  return spellings.get(this)?.get(key) ?? value;
}
