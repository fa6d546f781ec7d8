// What changed in a model call's prompt since its agent's call before.

import { el } from "../dom.js";
import { get } from "./api.js";
import diffView, { pathLabel } from "./diff-view.js";
import { failure, href, loading } from "./ui.js";

const STATES = {
  changed: "Changed since ",
  unchanged: "Nothing changed since ",
  first_call: "This is the agent's first model call, so there is none to compare it with.",
  not_captured: "This prompt was not recorded. Turn on content capture in the instrumentation to see what changed.",
  previous_not_captured: "No prompt was recorded for ",
};

function content(runId, diff) {
  const sentence = STATES[diff.state];
  const previous = el("a", { href: href(["runs", runId], { span: diff.previous_span_id }) }, "the call before");
  const inMessage = ([index, ...inside]) => `Message ${index + 1}${inside.length ? ` · ${diff.roles[index]}` : ""}`;
  const compared = ["changed", "unchanged"].includes(diff.state);
  return [
    el("p", "muted", sentence, ...(sentence.endsWith(" ") ? [previous, "."] : [])),
    diff.system.length && diffView([{ path: ["System text"], op: "replaced", pieces: diff.system }]),
    diff.tools.length && diffView(diff.tools, (path) => `Tool ${pathLabel(path)}`),
    diff.messages.length && diffView(diff.messages, inMessage),
    compared && !diff.tools_recorded && el("p", "muted", "No tool definitions were recorded."),
  ].filter(Boolean);
}

export default function promptDiff(runId, spanId) {
  const node = el("div", "prompt-diff");
  const load = () => {
    node.replaceChildren(loading());
    get(`runs/${runId}/spans/${spanId}/prompt-diff`).then(
      (diff) => node.replaceChildren(...content(runId, diff)),
      (error) => node.replaceChildren(failure(error, load)),
    );
  };
  load();
  return node;
}
