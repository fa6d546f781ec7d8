// The text of a filter, as terms. Only the server says what a term means.

// A quote that is still open runs to the end, so that a term can be completed while it is typed.
const TERM = /(?:"(?:\\.?|[^"\\])*"?|[^\s"])+/gs;

/** @param {string | null} filter @returns {string[]} */
export const terms = (filter) => filter?.match(TERM) ?? [];

/** @param {string} value */
export const quoted = (value) => `"${value.replace(/["\\]/g, "\\$&")}"`;

/** @param {string} value */
export const quotedIfNeeded = (value) => (value !== "*" && /^[^\s"“\\<>=]+$/.test(value) ? value : quoted(value));

/** @param {string} text */
export const unquoted = (text) => /^"((?:\\.|[^"\\])*)/s.exec(text)?.[1].replace(/\\(["\\])/g, "$1") ?? text;

/** A field's name without the quotes around its key. @param {string} field */
export const plainKey = (field) => field.replace(/^([^."]*\.)(".*)$/s, (_, head, key) => head + unquoted(key));

/** The `sort` for a score. Only a name that would be taken for a quoted one needs quotes. @param {string} name */
export const scoreSort = (name) => `score.${/^["“]/.test(name) ? quoted(name) : name}`;

/** A sort as the pages write it, whether or not its score came in quotes. @param {string} sort */
export const plainSort = (sort) => sort.replace(/(?<=^-?)score\.(".*)$/s, (_, name) => scoreSort(unquoted(name)));

/** @param {string} field @param {string} value */
export const term = (field, value) => `${field}:${quotedIfNeeded(value)}`;

/** The value of a filter's last term for `field`. @param {string | null} filter @param {string} field */
export function valueOf(filter, field) {
  const found = terms(filter).findLast((each) => each.startsWith(`${field}:`));
  return found ? unquoted(found.slice(field.length + 1)) : null;
}

/**
 * The filter with this one value for `field`, or with none if the value is empty.
 * @param {string | null} filter @param {string} field @param {string | null} value
 */
export function withTerm(filter, field, value) {
  const others = terms(filter).filter((each) => !each.startsWith(`${field}:`));
  return (value ? [...others, term(field, value)] : others).join(" ");
}

/** The term that the caret is in, which is empty between terms. @param {string} filter @param {number} caret */
export function termAt(filter, caret) {
  for (const { 0: text, index: start } of filter.matchAll(TERM)) {
    if (start <= caret && caret <= start + text.length) return { text, start, end: start + text.length };
  }
  return { text: "", start: caret, end: caret };
}

/** Whether a filter has words with no field, which search the content. @param {string | null} filter */
export function searches(filter) {
  const joined = filter?.replace(/\s*([<>]=?)\s*/g, "$1") ?? null;
  return terms(joined).some((each) => !/^-?[a-z_]+(\.("(\\.|[^"\\])*"|[^\s:<>=!"]+))?([:<>=]|!=)/i.test(each));
}

/**
 * A filter whose only search is one phrase, as the API's `q` and the other terms. Any other filter stays whole.
 * @param {string | null} filter
 */
export function phraseApart(filter) {
  const all = terms(filter);
  const [phrase, ...more] = all.filter(searches);
  if (!phrase || more.length || !/^("(\\.|[^"\\])+"|[^-"“<>=][^"“<>=]*)$/s.test(phrase) || !searches(filter)) return { filter };
  return { filter: all.filter((each) => each !== phrase).join(" "), q: unquoted(phrase) };
}
