// Narrowing a filter, and linking to its runs.

import { terms } from "../filter-terms.js";
import { href } from "../ui.js";

/**
 * A filter that also demands `more`.
 * @param {string} filter
 * @param {string} more
 */
export const narrowed = (filter, more) => [...new Set([...terms(filter), ...terms(more)])].join(" ");

/**
 * The address of the list of runs that pass both `filter` and `more`.
 * @param {string} filter
 * @param {string} [more]
 * @param {string} [sort]
 */
export const runsLink = (filter, more = "", sort = "") => href(["runs"], { filter: narrowed(filter, more), sort });
