// What could complete a term of a filter: a field's name, or one of its values.

import { count } from "../format.js";
import { get } from "./api.js";
import { plainKey, unquoted } from "./filter-terms.js";

// A key in quotes may hold the characters that otherwise end a field's name, even while its quote is still open.
const PARTS = /^(-?)((?:"(?:\\.?|[^"\\])*"?|[^:<>="])*)([:<>=]?)(.*)$/s;

/**
 * `text` replaces the term that is being typed, and `whole` says that nothing need follow it.
 * @typedef {{text: string, note: string, whole: boolean}} Suggestion
 * @typedef {{name: string, kind: string, about: string}} Field
 * @typedef {{runs: number, term: string, title?: string | null}} Value
 */

/**
 * Values are counted among the runs that pass `others`, which is the rest of the filter.
 * @param {string} typed @param {string} others @param {AbortSignal} signal
 * @returns {Promise<Suggestion[]>}
 */
export async function suggestions(typed, others, signal) {
  const [, negation, field, operator, value] = PARTS.exec(typed) ?? [];
  if (field.startsWith('"')) return [];
  const filter = others.trim();
  if (!operator) {
    /** @type {{fields: Field[]}} */
    const { fields } = await get("fields", { filter, prefix: plainKey(field) }, signal);
    return fields.map(({ name, kind, about }) => ({ text: negation + name + (kind === "number" ? ">" : ":"), note: about, whole: false }));
  }
  if (operator !== ":" || field === "since" || field === "until") return [];
  /** @type {{values: Value[]}} */
  const { values } = await get("fields", { filter, field, prefix: unquoted(value) }, signal);
  return values.map(({ runs, term, title }) => ({ text: negation + term, note: [count(runs, "run"), title].filter(Boolean).join(" · "), whole: true }));
}
