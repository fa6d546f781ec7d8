// The pane that shows the chosen step.

import { el } from "../../dom.js";
import { count, duration, text } from "../../format.js";
import { badge, button, cost, empty, failure, href, loading, number, stats, status, tokens, withCostSource } from "../ui.js";
import { Content, folded } from "./content.js";
import { matchSection } from "./match.js";
import { inTurn } from "./state.js";

const MAX_CHARS = 2000;
const STACK = "exception.stacktrace";

const titled = (title, ...body) => el("section", {}, el("h3", {}, title), ...body);
const size = (fields) => Object.keys(fields).length;

// Each is given {step, content, state, phrase, whole}, and gives an element, nothing, or a promise of either.
const SECTIONS = [
  async ({ phrase, whole }) => phrase && matchSection(await whole(), phrase),
  error,
  inputSource,
  conversation,
  inputAndOutput,
  documents,
  async ({ step, state }) => step.kind === "llm" && (await import("../prompt-diff.js")).default(state.run.id, step.span_id),
  details,
];

function error({ step, content }) {
  const thrown = step.events.findLastIndex((event) => event.attributes[STACK]);
  const own = thrown >= 0 ? ["events", thrown, "attributes", STACK] : step.attributes[STACK] && ["attributes", STACK];
  const stack = own || (step.stack && ["stack"]);
  if (step.status !== "error" && !step.error) return null;
  const inferred = step.error_inferred && el("div", "muted", "Inferred: the sender reported no failure, but the result is an error.");
  return el("section", "step-error", el("p", {}, step.error ?? "This step failed."), inferred, stack && section(() => content.stack(stack)));
}

function inputSource({ step, state }) {
  if (!step.input_from) return null;
  const source = button(step.input_from.name || "(unnamed)", () => state.select(step.input_from.span_id));
  return el("p", "muted", "This step recorded no input. The nearest is shown, from ", source);
}

function conversation({ step, content }) {
  const asked = step.input_messages ?? [];
  const replies = (step.output_messages ?? []).map((_, n) => content.message(["output_messages", n]));
  if (!asked.length && !replies.length) return null;
  // What is new in this call follows the model's last turn. With no such turn, it is the last message.
  const fresh = Math.min(asked.findLastIndex(({ role }) => role === "assistant") + 1 || Infinity, asked.length - 1);
  const some = (from, to) => [...asked.keys()].slice(from, to).map((n) => content.message(["input_messages", n]));
  const earlier = fresh > 0 && folded(count(fresh, "earlier message"), () => some(0, fresh));
  return titled("Conversation", earlier, ...some(fresh), ...replies);
}

function inputAndOutput({ step, content }) {
  if (step.input_messages?.length || step.output_messages?.length) return null;
  const titles = step.kind === "tool" && !step.input_from ? { input: "Arguments", output: "Result" } : { input: "Input", output: "Output" };
  const known = Object.keys(titles).filter((side) => step[side] != null && !(side === "output" && step.documents));
  if (!known.length && step.documents) return null;
  if (!known.length) return el("p", "muted", step.kind === "handler" ? "The Handlers tab shows what it changed." : "No input or output was recorded for this step.");
  return el("div", "step-sides", ...known.map((side) => titled(titles[side], content.value([side]))));
}

function documents({ step, content }) {
  const one = (found, n) => {
    const figures = ["score", "distance"].filter((name) => found[name] != null).map((name) => `${name} ${Number(found[name].toPrecision(4))}`);
    const caption = el("div", "caption", [`#${n + 1}`, text(found.id), ...figures].filter(Boolean).join(" · "));
    const body = found.content != null && content.value(["documents", n, "content"], "prose");
    return el("div", "said other", caption, body, found.metadata && folded("Metadata", () => content.value(["documents", n, "metadata"])));
  };
  return step.documents && titled(count(step.documents.length, "document"), ...step.documents.map(one));
}

function details({ step, content }) {
  const group = (title, many, fill) => many > 0 && folded(`${title} (${many})`, fill);
  const event = ({ name }, n) => titled(name, content.fields(["events", n, "attributes"]));
  const reason = (each) => el("li", {}, each.text, each.by === "rule" && el("span", "mono muted", ` ${each.name}`));
  const link = ({ trace_id, span_id }) =>
    el("a", { class: "mono", href: href(["runs", trace_id], { span: span_id }) }, `${trace_id} ${span_id}`);
  return el(
    "section",
    {},
    group("Attributes", size(step.attributes), () => content.fields(["attributes"])),
    group("Events", step.events.length, () => step.events.map(event)),
    group("Links", step.links.length, () => step.links.map(link)),
    group("Resource", size(step.resource), () => content.fields(["resource"])),
    group("How it was read", step.read_as.length, () => el("ul", {}, ...step.read_as.map(reason))),
  );
}

function heading(step, state) {
  const facts = [
    ["Duration", step.status !== "running" && duration(step.duration_ms)],
    ["Starts at", duration(state.since(step.started_at))],
    ["Tokens", (step.input_tokens ?? step.output_tokens) != null && tokens(step)],
    ["Cached", step.cached_input_tokens && number(step.cached_input_tokens)],
    ["Cost", step.cost_usd != null ? withCostSource(cost(step.cost_usd), step) : step.cost_source && "no price"],
    ["Agent", step.agent],
    ["Skill", step.skill],
    ["Outcome", step.skill_outcome?.replace("_", " ")],
    ["Model", step.model !== step.title && step.model],
    ["Runs agent", step.called_agent],
    ["Span", step.name !== step.title && step.name],
  ];
  const line = el("div", "toolbar", badge(step.kind), status(step.status), el("span", "spacer"), el("span", "mono muted", step.span_id));
  return el("header", {}, line, el("h2", { dir: "auto" }, step.title || "(unnamed)"), stats(facts.filter(([, value]) => value)));
}

function section(make, given) {
  const slot = el("div", "run-slot");
  const show = (node) => node && slot.append(node);
  new Promise((resolve) => resolve(make(given))).then(show, (cause) => show(el("p", "muted", cause.message)));
  return slot;
}

export function stepPane(state) {
  const pane = el("aside", { class: "step", "aria-label": "Step", tabindex: 0 });
  const searched = state.selected.span;
  let shown;
  const load = inTurn(async () => {
    const { span, nth } = state.selected;
    if (!span) {
      shown = null;
      return pane.replaceChildren(empty("No step chosen", el("p", {}, "Choose one to see what went in and came out.")));
    }
    if (!shown) pane.replaceChildren(loading());
    pane.ariaBusy = true;
    try {
      const path = `/spans/${encodeURIComponent(span)}`;
      const step = await state.get(path, { nth, max_chars: MAX_CHARS, json_as_text: true });
      // As a run grows, a step that is the same keeps what the reader has opened.
      if (shown !== (shown = JSON.stringify(step))) {
        const whole = () => state.get(path, { nth });
        const phrase = span === searched && state.query.get("find")?.trim();
        const given = { step, state, phrase, whole, content: new Content(step, () => state.get(path, { nth, json_as_text: true })) };
        pane.replaceChildren(heading(step, state), ...SECTIONS.map((make) => section(make, given)));
        pane.scrollTop = 0;
      }
    } catch (cause) {
      shown = null;
      pane.replaceChildren(failure(cause, load));
    }
    pane.ariaBusy = null;
  });
  state.watch(["span", "nth", "run"], load);
  return pane;
}
