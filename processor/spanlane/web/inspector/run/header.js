// The top of the run page: what was asked, what came of it, and what went wrong.

import { el } from "../../dom.js";
import { duration } from "../../format.js";
import { withTerm } from "../filter-terms.js";
import { isNote } from "../findings.js";
import { badge, button, costSource, href, moment, number, stats, status, tokens, totalCost } from "../ui.js";
import { linkButton } from "./links.js";

/** A part that loads after the first screen. Its module's default export takes the run. */
function later(state, load) {
  const slot = el("div", "run-slot");
  load()
    .then(async (module) => slot.append((await module.default(state.run)) ?? ""))
    .catch((error) => state.signal.aborted || slot.append(el("span", "muted", error.message)));
  return slot;
}

const said = (kind, label, words, ...more) =>
  el("div", `run-said ${kind}`, el("h2", {}, label, ...more), el("p", { dir: "auto", tabindex: 0 }, words));

const jump = (state, label, span, kind = "") => {
  const node = el("button", { type: "button", class: kind }, ...label);
  node.onclick = () => state.select(span);
  return node;
};

function outcome(state) {
  const { run } = state;
  const origin = run.findings.find((finding) => finding.kind === "failure_origin");
  const toOrigin = origin && jump(state, ["Go to where it began"], origin.span_id);
  const waiting = { running: "Still running…", paused: "Waiting for a human" }[run.status];
  return [
    said(run.input_summary ? "" : "absent", "Question", run.input_summary ?? "Not recorded"),
    run.status === "error"
      ? said("failed", "Failure", origin?.message ?? run.error ?? "The run failed.", toOrigin)
      : said(run.output_summary ? "" : "absent", "Answer", run.output_summary ?? waiting ?? "Not recorded"),
  ];
}

function findings(state) {
  const shown = state.run.findings.filter(({ kind }) => kind !== "failure_origin");
  const item = ({ kind, message, span_id }, tone, lead) =>
    el("li", {}, jump(state, [badge(kind, tone), el("span", tone ? "" : "muted", lead + message)], span_id));
  return [
    ...shown.filter((finding) => !isNote(finding)).map((finding) => item(finding, "amber", "")),
    ...shown.filter(isNote).map((finding) => item(finding, "", "About the data: ")),
  ];
}

function problems({ occurrences }) {
  const links = occurrences.map(({ id, title }) => el("a", { class: "badge red", title, href: href(["problems", id]) }, title));
  return links.length ? [el("span", "muted", "Problems"), ...links] : [];
}

function original({ id, rerun_of: first }) {
  const link = (label, parts) => el("a", { class: "badge purple", href: href(parts) }, label);
  return first ? [link(`Rerun of ${first.slice(0, 8)}`, ["runs", first]), link("Compare the two", ["compare", first, id])] : [];
}

const runsWith = (field, value, label, kind = "") =>
  el("a", { class: kind, title: label, href: href(["runs"], { filter: withTerm("", field, value) }) }, label);

function dimensions({ tags, metadata, path }) {
  const steps = path.map((item) => item.slice(item.indexOf(":") + 1)).join(" → ");
  return [
    ...tags.map((tag) => runsWith("tag", tag, tag, "badge blue")),
    ...Object.entries(metadata).map(([key, value]) => runsWith(metadataField(key), value, `${key}: ${value}`, "badge")),
    ...(path.length > 1 ? [el("span", { class: "run-path muted clip", title: steps }, `Path: ${steps}`)] : []),
  ];
}

const metadataField = (key) => `meta.${/^[^\s:<>="]+$/.test(key) ? key : JSON.stringify(key)}`;

export function header(state) {
  const title = el("div", "run-title");
  const figures = el("div", "run-figures");
  const marks = el("div", "run-dimensions");
  const ends = el("div", "run-outcome");
  const found = el("ul", { class: "run-findings", "aria-label": "Findings" });
  const grouped = el("nav", { class: "run-problems", "aria-label": "Problems" });
  const trouble = badge("", "amber");
  const notice = el("p", { class: "run-notice", role: "status" });
  const say = (...words) => notice.replaceChildren(...words, ...(words.length ? [button("Dismiss", () => say())] : []));

  state.watch(["trouble"], () => Object.assign(trouble, { textContent: state.trouble, hidden: !state.trouble }));
  state.watch(["run"], () => {
    const { run } = state;
    const id = el("span", { class: "mono muted", title: run.id }, run.id.slice(0, 8));
    title.replaceChildren(el("h1", { class: "clip", title: run.name }, run.name || "Run"), status(run.status), id, ...original(run));
    const optional = [
      ["Environment", run.environment],
      ["Release", run.release && runsWith("release", run.release, run.release)],
      ["Session", run.session_id && el("a", { href: href(["sessions", run.session_id]) }, run.session_id)],
      ["User", run.user_id],
    ];
    figures.replaceChildren(
      stats([
        ["Duration", duration(run.duration_ms)],
        ["Tokens", tokens(run)],
        ["Cost", totalCost(run, true)],
        ...(costSource(run) ? [["Cost source", costSource(run)]] : []),
        ["Model calls", number(run.llm_calls)],
        ["Tool calls", number(run.tool_calls)],
        ["Spans", number(run.span_count)],
        ["Started", moment(run.started_at)],
        ["App", run.app && el("a", { href: href(["runs"], { app: run.app }) }, run.app)],
        ...optional.filter(([, value]) => value),
      ]),
    );
    marks.replaceChildren(...dimensions(run));
    ends.replaceChildren(...outcome(state));
    found.replaceChildren(...findings(state));
    grouped.replaceChildren(...problems(run));
  });

  const actions = [
    later(state, () => import("../rerun-button.js")),
    later(state, () => import("../compare-button.js")),
    later(state, () => import("../export-button.js")),
    ...["Langfuse", "Grafana"].map((place) => linkButton(state, place, say)),
  ];
  const scores = later(state, () => import("../scores.js"));
  const top = el("div", "toolbar", title, trouble, ...actions);
  return el("header", "run-header", top, notice, el("div", "run-facts", figures, scores), marks, ends, found, grouped);
}
