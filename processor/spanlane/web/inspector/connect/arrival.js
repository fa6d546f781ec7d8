// Tells someone who is connecting an agent that its trace has arrived, and what the newest run lacks.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { button, href } from "../ui.js";

/** @typedef {import("spanlane-api").ListedRun} Run */

// A store with no more runs than this is still being set up, even if this tab never saw it empty.
const FEW_RUNS = 3;
const STATE = "spanlane.arrival";

/** @type {[name: string, isLacking: (run: Run) => boolean, advice: string][]} */
const NEEDS = [
  ["Model calls", (run) => !run.llm_calls, "Instrument the framework or the model's client."],
  ["Prompts and replies", (run) => !run.input_summary && !run.output_summary, "Turn on content capture to search, compare and rerun."],
  ["Token counts", (run) => run.status === "ok" && run.llm_calls > 0 && !run.input_tokens, "There is no cost without them. A streamed call may have to ask for its usage."],
  ["A price", (run) => run.unpriced_calls > 0 && Boolean(run.input_tokens), "Give your model's price to spanlane serve --prices."],
  ["An app name", (run) => run.app.startsWith("unknown_service"), "Set OTEL_SERVICE_NAME to keep programs apart."],
  ["A release", (run) => !run.release, "Set the resource attribute service.version to see what a deployment changed."],
  ["A session", (run) => !run.session_id, "Set session.id to read a conversation as one."],
  ["A user", (run) => !run.user_id, "Set user.id to see whom a problem or a cost belongs to."],
];

/** @param {Run} run */
function verdict(run) {
  if (run.status === "running") return [el("p", {}, "It is still running.")];
  const lacks = NEEDS.filter(([, isLacking]) => isLacking(run));
  if (!lacks.length) return [el("p", {}, "It has model calls, content, a release, a session and a user.")];
  return [el("p", {}, "It lacks:"), el("ul", {}, ...lacks.map(([name, , advice]) => el("li", {}, el("b", {}, name), `. ${advice}`)))];
}

/** @param {AbortSignal} signal */
export function arrivalNotice(signal) {
  const node = el("section", { class: "card way arrival", role: "status", hidden: true });
  const isDismissed = () => localStorage.getItem(STATE) === "dismissed";
  const dismiss = button("Dismiss", () => {
    localStorage.setItem(STATE, "dismissed");
    node.hidden = true;
  });

  /** @param {number} total How many runs the store has, with no filter. */
  async function update(total) {
    if (!total) {
      localStorage.removeItem(STATE);
      sessionStorage.setItem(STATE, "awaited");
    }
    if (!total || isDismissed() || (total > FEW_RUNS && !sessionStorage.getItem(STATE))) {
      node.hidden = true;
      return;
    }
    // The page itself reports a server that fails.
    /** @type {{runs: Run[]}} */
    const { runs } = await get("runs", { limit: 1 }, signal).catch(() => ({ runs: [] }));
    const [run] = runs;
    if (!run || isDismissed()) return;
    const head = el(
      "div",
      "toolbar",
      el("h2", "spacer", total === 1 ? "Your first trace has arrived" : "Your newest trace has arrived"),
      el("a", { class: "button", href: href(["runs", run.id]) }, "Open it"),
      el("a", { class: "button", href: href(["connect"]) }, "How to connect"),
      dismiss,
    );
    node.replaceChildren(head, ...verdict(run));
    node.hidden = false;
  }

  return { node, update };
}
