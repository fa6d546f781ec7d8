// Changing a filter term by term, and linking to its runs.

import { href } from "../ui.js";

const TERM = /(?:"(?:\\.|[^"\\])*"|\S)+/g;

/** @param {string} filter */
export const terms = (filter) => [...(filter.match(TERM) ?? [])];

/**
 * A filter that also demands `more`.
 * @param {string} filter
 * @param {string} more
 */
export const narrowed = (filter, more) => [...new Set([...terms(filter), ...terms(more)])].join(" ");

/**
 * A filter with new values for `since` or `until`. Null removes one.
 * @param {string} filter
 * @param {{since?: string | null, until?: string | null}} range
 */
export function withRange(filter, range) {
  const ends = Object.entries(range);
  const kept = terms(filter).filter((term) => !ends.some(([name]) => term.startsWith(`${name}:`)));
  return [...kept, ...ends.filter(([, time]) => time).map(([name, time]) => `${name}:${time}`)].join(" ");
}

/**
 * The address of the list of runs that pass both `filter` and `more`.
 * @param {string} filter
 * @param {string} [more]
 * @param {string} [sort]
 */
export const runsLink = (filter, more = "", sort = "") => href(["runs"], { filter: narrowed(filter, more), sort });
