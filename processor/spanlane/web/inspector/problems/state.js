// A problem's state: its badge, and the buttons that change it.

import { el } from "../../dom.js";
import { send } from "../api.js";
import { badge, button } from "../ui.js";

/** @import { Problem } from "spanlane-api" */

/** The states of the problems that still need someone's attention, as the API's `state`. */
export const UNRESOLVED = "open,regressed";

const STATES = {
  open: { tone: "amber", about: "Nobody has resolved or ignored it", next: ["resolved", "ignored"] },
  regressed: { tone: "red", about: "It came back after it was resolved", next: ["resolved", "ignored"] },
  resolved: { tone: "green", about: "It will be marked as regressed if it comes back", next: ["open"] },
  ignored: { tone: "", about: "It stays ignored however often it happens", next: ["open"] },
};
/** @type {Record<string, string>} */
const VERBS = { resolved: "Resolve", ignored: "Ignore", open: "Reopen" };

/** @param {Problem} problem */
export const stateBadge = ({ state }) => badge(state, STATES[state].tone, STATES[state].about);

/**
 * `changed` is called once the server has taken the new state. A refusal is shown beside the buttons.
 * @param {Problem} problem
 * @param {(state: keyof typeof STATES) => unknown} changed
 * @returns {HTMLElement}
 */
export function stateButtons(problem, changed) {
  const refusal = el("span", { class: "failed", role: "alert" });

  /** @param {string} state */
  async function choose(state) {
    refusal.textContent = "";
    try {
      await send("PUT", `problems/${problem.id}/state`, { state });
      changed(/** @type {keyof typeof STATES} */ (state));
    } catch (error) {
      refusal.textContent = /** @type {Error} */ (error).message;
    }
  }

  // The second click of a double click may land on another problem's button, which has just moved into place.
  const buttons = STATES[problem.state].next.map((state) => button(VERBS[state], (/** @type {MouseEvent} */ { detail }) => detail > 1 || choose(state)));
  return el("div", "toolbar problem-actions", ...buttons, refusal);
}
