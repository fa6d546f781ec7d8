// The newest release against the one before, in brief.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { differenceList, promptSentence, remark } from "../changes/report.js";
import { href } from "../ui.js";
import { panel } from "./panel.js";

const SHOWN = 5;

/**
 * Gives nothing unless there are two releases.
 * @param {import("spanlane-api").Changes} changes
 * @param {string} filter
 */
function brief(changes, filter) {
  const { releases, differences = [], prompts = [] } = changes;
  if (!releases) return [];
  const whole = href(["changes"], { filter });
  const more = differences.length > SHOWN ? `See all ${differences.length} differences` : "See the comparison";
  const edits = prompts.slice(0, SHOWN).map((prompt) => el("p", {}, ...promptSentence(prompt), " ", prompt.diff && el("a", { href: whole }, "See the diff")));
  const head = el("div", "toolbar", el("h2", {}, `What changed from ${releases[0]} to ${releases[1]}`), el("a", { href: whole }, more));
  return [el("section", {}, head, ...remark(changes), differences.length && differenceList(differences.slice(0, SHOWN), ["Before", "After"]), ...edits)];
}

/** @param {AbortSignal} signal */
export function newestRelease(signal) {
  const { node, show, stop } = panel(signal);
  node.classList.add("newest-release");
  return {
    node,
    stop,
    /** @param {string} filter */
    show: (filter) =>
      show(
        (loading) => get("changes", { filter }, loading),
        (changes) => brief(changes, filter),
      ),
  };
}
