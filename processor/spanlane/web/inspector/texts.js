// The texts that a step holds, wherever they lie.

import { parse } from "../stream.js";

const FIELDS = ["input_messages", "output_messages", "input", "output", "documents", "error", "events", "attributes"];

/**
 * Every text in a value, with the keys that lead to it. A text that is JSON comes after the texts inside it.
 * @param {unknown} value
 * @param {string[]} path
 * @returns {Generator<{ text: string, path: string[] }>}
 */
function* textsIn(value, path) {
  if (typeof value === "object") {
    for (const [key, inner] of Object.entries(value ?? {})) yield* textsIn(inner, [...path, key]);
  } else if (value !== undefined) {
    const text = String(value);
    if (/^\s*["[{]/.test(text)) yield* textsIn(parse(text), path);
    yield { text, path };
  }
}

/**
 * The first of a step's texts that matches, with its place in the step and the match.
 * @param {Record<string, unknown>} step
 * @param {RegExp} pattern
 */
export function findText(step, pattern) {
  for (const field of FIELDS) {
    for (const { text, path } of textsIn(step[field], [field])) {
      const match = pattern.exec(text);
      if (match) return { text, path, match };
    }
  }
  return null;
}

/**
 * The source of a regular expression for these words, with any white space between them.
 * @param {string} words
 */
export const wordsPattern = (words) =>
  words
    .trim()
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(/\s+/g, "\\s+");
