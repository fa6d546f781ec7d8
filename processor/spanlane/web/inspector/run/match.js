// The passage that a search found, shown above the step that has it.

import { el } from "../../dom.js";
import { findText, wordsPattern } from "../texts.js";

const BEFORE = 200;
const AFTER = 600;

/**
 * @param {Record<string, any>} step
 * @param {string[]} path
 */
function placeName(step, [field, key]) {
  if (field.endsWith("_messages")) return `the ${step[field][key].role} message`;
  if (field === "attributes") return `the attribute ${key}`;
  return field === "events" ? `the event ${step.events[key].name}` : `the ${field}`;
}

/**
 * @param {Record<string, any>} step With nothing cut.
 * @param {string} phrase
 */
export function matchSection(step, phrase) {
  const found = findText(step, new RegExp(wordsPattern(phrase), "iu"));
  if (!found) return null;
  const { text, path, match } = found;
  const [start, end] = [match.index, match.index + match[0].length];
  const before = start > BEFORE ? `…${text.slice(start - BEFORE, start)}` : text.slice(0, start);
  const after = text.length > end + AFTER ? `${text.slice(end, end + AFTER)}…` : text.slice(end);
  const lastLines = before.split("\n").slice(-4).join("\n");
  const passage = el("pre", { class: "prose", dir: "auto" }, lastLines, el("mark", {}, match[0]), after);
  return el("section", "step-match", el("h3", {}, `Found in ${placeName(step, path)}`), el("div", "value", passage));
}
