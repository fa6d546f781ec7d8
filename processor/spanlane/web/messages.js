// The element for each kind of debug event.

import { el } from "./dom.js";
import { count, duration, text } from "./format.js";
import { emblem, icon } from "./icons.js";

const name = (value) => el("bdi", "name", text(value) || "unnamed");
const prose = (value, kind = "prose") => text(value) && el("p", { class: kind, dir: "auto" }, text(value));
const inferred = (event) =>
  event.inferred === true && el("span", { class: "tag", title: "Concluded from indirect evidence" }, "inferred");
const row = (event, kind, ...content) => el("div", { class: kind, "data-id": event.id }, ...content);
const between = ({ agent, data }) =>
  el("div", "between", name(data.from_agent ?? agent), to(), name(data.to_agent));
const to = () => el("span", { class: "to", role: "img", "aria-label": "to" }, icon("arrow"));

/** A line that opens on named values, which are built only then. It stays open if the one it replaces was. */
function expandable(event, kind, replaced, line, values) {
  const summary = el("summary", { "data-id": event.id }, el("span", "line", ...line, icon("chevron")));
  const details = el("details", kind, summary);
  const fill = () => {
    if (!details.open || details.children.length > 1) return;
    const pairs = Object.entries(values).flatMap(([label, value]) => [
      el("dt", {}, label),
      el("dd", value == null ? "absent" : {}, value == null ? "Not recorded" : text(value, 2)),
    ]);
    details.append(el("dl", {}, ...pairs));
  };
  details.addEventListener("toggle", fill);
  details.open = replaced?.open;
  fill();
  return details;
}

function orchestrator(agent, verb, ...content) {
  const heading = el("div", "heading", name(agent || "orchestrator"), el("span", "aside", verb));
  return el("div", "message orchestrator", el("i", "avatar", icon("route")), el("div", "bubble", heading, ...content));
}

const MESSAGES = {
  classification(event) {
    const { intent, rationale, selected_agent, ...own } = event.data;
    const choice = [text(intent) && el("span", "chip", text(intent))];
    if (text(selected_agent)) choice.push(to(), name(selected_agent));
    const more = Object.entries(own).map(([key, value]) => prose(`${key}: ${text(value)}`, "prose aside"));
    const content = [el("div", "chips", ...choice), prose(rationale), ...more];
    return row(event, "classification", orchestrator(event.agent, "classified", ...content));
  },

  tool_result(event, loose, replaced) {
    const { tool, args, result_summary, duration_ms, success, called_agent } = event.data;
    const failed = success === false;
    const line = [
      icon(failed ? "alert" : "tool"),
      loose && event.agent && name(event.agent),
      el("code", {}, text(tool) || "tool"),
      el("span", "took", [failed && "failed", duration(duration_ms)].filter(Boolean).join(" · ")),
      inferred(event),
    ];
    const values = { Arguments: args, Result: result_summary, ...(called_agent && { "Called agent": called_agent }) };
    return expandable(event, failed ? "tool failed" : "tool", replaced, line, values);
  },

  handoff(event) {
    const caption = el("div", "caption", "Handoff", inferred(event));
    return row(event, "handoff", caption, between(event), prose(event.data.shared_data_summary));
  },

  data_sharing(event) {
    const { data_key, data_summary } = event.data;
    const caption = el("div", "caption", icon("data"), "Shared", el("code", {}, text(data_key)));
    return row(event, "sharing", caption, between(event), prose(data_summary));
  },

  error(event, loose, replaced) {
    const { type, message, stack } = event.data;
    const line = [icon("alert"), loose && event.agent && name(event.agent), el("b", {}, text(type) || "Error")];
    const details = expandable(event, "error", replaced, line, { Stack: stack });
    details.firstChild.append(el("span", { class: "prose", dir: "auto" }, text(message)));
    return details;
  },
};

/** `loose` says that it stands outside its agent's turn, and so has to name the agent. */
export function message(event, loose, replaced) {
  if (Object.hasOwn(MESSAGES, event.debug_type)) return MESSAGES[event.debug_type](event, loose, replaced);
  return expandable(event, "tool", replaced, [el("code", {}, event.debug_type)], { Data: event.data });
}

export function routing(events) {
  const [{ agent, data }] = events;
  const chips = events.map((event) => el("span", { class: "chip", "data-id": event.id }, name(event.data.to_agent)));
  const verb = data.is_parallel ? "routed in parallel" : "routed";
  const targets = el("div", "chips", to(), ...chips, inferred(events[0]));
  return el("div", "routing", orchestrator(data.from_agent ?? agent, verb, targets));
}

export function opening({ event, name: agent }, number) {
  const heading = el("div", "heading", name(agent), inferred(event));
  const input = prose(event.data.input_summary);
  const given = input && el("div", { class: "given", role: "blockquote" }, el("span", "aside", "Input it was given"), input);
  const bubble = el("div", "bubble", heading, given);
  return row(event, "message agent", el("i", "avatar", emblem(number)), bubble);
}

export function closing({ closing: event, name: agent, failed, start, end }) {
  if (!event) return el("div", "ending running", el("span", "pulse"), name(agent), "working");
  const { duration_ms, tool_calls_count: tools } = event.data;
  const facts = [failed && "failed", duration(duration_ms ?? end - start)];
  if (Number.isFinite(tools) && tools > 0) facts.push(count(tools, "tool"));
  const summary = el("span", {}, facts.filter(Boolean).join(" · "));
  return row(event, failed ? "ending failed" : "ending", icon(failed ? "alert" : "check"), name(agent), summary);
}
