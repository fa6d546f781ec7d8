// How one version of a prompt differs from another.

import { el } from "../dom.js";
import diffView, { pathLabel } from "./diff-view.js";

/** @param {import("spanlane-api").PromptDiff} diff */
export function promptChanges({ state, system = [], tools = [] }) {
  if (state === "unchanged") return [el("p", "muted", "The recorded system prompts and tools are the same.")];
  if (state !== "changed" && !tools.length) return [el("p", "muted", "One of the two prompts was not recorded.")];
  const text = system.length ? [{ path: [], op: "replaced", pieces: system }] : [];
  return [diffView([...text, ...tools], (path) => (path.length ? `Tool ${pathLabel(path)}` : "System prompt"))];
}
