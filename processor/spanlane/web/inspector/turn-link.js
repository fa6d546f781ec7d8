// The button that opens one turn of a session in Langfuse.

import { el } from "../dom.js";
import { get } from "./api.js";
import { linkButton } from "./run/links.js";

/**
 * Gives a function that makes a turn's button, and the place where that says why there is no link.
 * Those who may not follow the link get neither.
 * @param {{role: string}} me
 * @param {AbortSignal} signal
 */
export function turnLinks(me, signal) {
  /** @type {Promise<unknown> | undefined} */
  let setup;
  /** @param {string} runId */
  return (runId) => {
    if (me.role !== "admin") return [];
    /** @type {(path: string, query?: {setup_only: boolean}) => Promise<unknown>} */
    const ask = (path, query) => {
      const request = () => get(`runs/${runId}${path}`, query, signal);
      // The server's settings are the same for every turn, so the page asks about them once.
      return query?.setup_only ? (setup ??= request()) : request();
    };
    const notice = el("div", { class: "turn-notice", role: "status" });
    /** @param {...(string | Node)} words */
    const say = (...words) => notice.replaceChildren(...words);
    return [linkButton({ me, get: ask }, "Langfuse", say), notice];
  };
}
