// A run keeps only the start of its question and answer. The rest is in one of its steps.

import { el } from "../dom.js";
import { get } from "./api.js";
import { findText, wordsPattern } from "./texts.js";
import { button } from "./ui.js";

const MOST_STEPS_READ = 12;

/**
 * @param {string} runId
 * @param {string} summary
 * @param {boolean} isAnswer
 * @returns {Promise<string | null>}
 */
async function wholeText(runId, summary, isAnswer) {
  /** @type {{ spans: { span_id: string, kind: string }[] }} */
  const { spans } = await get(`runs/${runId}/spans`, { limit: 10_000 });
  const speakers = spans.slice(1).filter(({ kind }) => ["agent", "llm", "tool"].includes(kind));
  const candidates = [spans[0], ...(isAnswer ? speakers.reverse() : speakers)].slice(0, MOST_STEPS_READ);
  const pattern = new RegExp(`^\\s*${wordsPattern(summary.slice(0, -1))}\\s*\\S`);
  for (const { span_id: span } of candidates) {
    const step = await get(`runs/${runId}/spans/${encodeURIComponent(span)}`, {});
    // A prompt's history may hold an earlier turn that starts with the same words, so the step's own side comes first.
    const own = isAnswer ? { output: step.output } : { input: step.input };
    const found = findText(own, pattern) ?? findText(step, pattern);
    if (found && found.text !== summary) return found.text;
  }
  return null;
}

/**
 * A run's question or answer, with a button for the rest if it was cut.
 * @param {string} runId
 * @param {string} summary
 * @param {boolean} isAnswer
 */
export function readOn(runId, summary, isAnswer) {
  const node = el("span", {}, summary);
  if (!summary.endsWith("…") || summary.length < 100) return node;
  const more = button("Read on", async () => {
    more.ariaBusy = "true";
    try {
      const whole = await wholeText(runId, summary, isAnswer);
      if (whole) node.replaceChildren(whole);
      else more.replaceWith(el("span", "muted", "Open the run for the rest."));
    } catch (error) {
      more.ariaBusy = null;
      more.textContent = `${/** @type {Error} */ (error).message} Try again`;
    }
  });
  node.append(" ", more);
  return node;
}
