// Each agent's prompt versions, with their figures, their text and their differences.

import { el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { get } from "../api.js";
import { textDiff } from "../diff-view.js";
import { filterBar } from "../filter-bar.js";
import { latest } from "../listing.js";
import { promptChanges } from "../prompt-changes.js";
import { UNKNOWN, button, cost, empty, failure, href, loading, moment, table } from "../ui.js";

export const styles = ["pages/lists.css", "pages/prompts.css"];

/**
 * @typedef {{run_id: string, span_id: string}} Example
 * @typedef {object} Version
 * @property {string} id
 * @property {string} term
 * @property {number} runs
 * @property {number} failed
 * @property {number | null} cost_usd
 * @property {number} unpriced_calls
 * @property {number} p50_ms
 * @property {number} p95_ms
 * @property {Record<string, number>} scores
 * @property {string} first_seen
 * @property {string} last_seen
 * @property {Example | null} example
 * @typedef {{agent: string, versions: Version[]}} AgentPrompts
 */

const FIGURES = ["Runs", "Failed", "Median", "p95", "Cost a run"];
const TIMES = ["First seen", "Last seen"];
const DIFFS_OPEN = 5;
const percent = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 });
const mean = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {Example} example */
const callPath = (example) => `runs/${example.run_id}/spans/${example.span_id}`;

/** @param {Example} example @param {AbortSignal} signal */
async function promptText(example, signal) {
  const { system, tools } = await get(`${callPath(example)}/prompt`, {}, signal);
  return [
    system ? textDiff([{ op: "same", text: system }]) : el("p", "muted", "No system prompt was recorded."),
    ...Object.entries(tools).map(([name, tool]) =>
      el("details", {}, el("summary", {}, `Tool ${name}`), el("pre", "diff-text", JSON.stringify(tool, null, 2))),
    ),
  ];
}

/** @param {Example} example @param {Example} before @param {AbortSignal} signal */
async function changes(example, before, signal) {
  const diff = await get(`${callPath(example)}/prompt-diff`, { against_run: before.run_id, against_span: before.span_id }, signal);
  return promptChanges(diff);
}

/**
 * A version's text, or its difference from another.
 * @param {Version} version @param {Version[]} versions @param {string} filter @param {AbortSignal} signal
 */
function detail(version, versions, filter, signal) {
  const example = /** @type {Example} */ (version.example);
  const others = versions.filter((other) => other !== version && other.example);
  const options = others.map((other) => new Option(`Changes from ${other.id}`, other.id));
  const choice = el("select", { class: "field", "aria-label": `What to show of ${version.id}` }, new Option("Whole text", ""), ...options);
  choice.value = others.find((other) => versions.indexOf(other) > versions.indexOf(version))?.id ?? "";
  const body = el("div", "prompt-body");
  const effects = el("a", {}, "Compare their runs");
  const show = latest({ signal }, async (/** @type {AbortSignal} */ request) => {
    const other = others.find((each) => each.id === choice.value);
    const before = other?.example;
    effects.hidden = !other;
    effects.href = href(["changes"], { filter, by: "prompt", a: other?.term, b: version.term });
    body.replaceChildren(loading());
    try {
      body.replaceChildren(...(await (before ? changes(example, before, request) : promptText(example, request))));
    } catch (error) {
      if (!request.aborted) body.replaceChildren(failure(error, show));
    }
  });
  choice.onchange = show;
  show();
  const call = el("a", { href: href(["runs", example.run_id], { span: example.span_id }) }, "Open an example call");
  return [el("div", "toolbar", choice, effects, call), body];
}

/** @param {Version} version @param {string[]} scores @param {string} filter */
function cells(version, scores, filter) {
  /** @param {string} label @param {string[]} more */
  const link = (label, ...more) => el("a", { href: href(["runs"], { filter: [filter, version.term, ...more].join(" ").trim() }) }, label);
  const { runs, failed, cost_usd: usd, unpriced_calls: unpriced } = version;
  const partial = { title: `Leaves out ${count(unpriced, "call")} with no price` };
  const figures = [
    link(runs.toLocaleString("en")),
    failed ? link(`${failed.toLocaleString("en")} (${percent.format(failed / runs)})`, "status:error") : "0",
    duration(version.p50_ms),
    duration(version.p95_ms),
    usd == null ? UNKNOWN : unpriced ? el("span", partial, `${cost(usd / runs)}+`) : cost(usd / runs),
    ...scores.map((name) => (Object.hasOwn(version.scores, name) ? mean.format(version.scores[name]) : UNKNOWN)),
    moment(version.first_seen),
    moment(version.last_seen),
  ];
  return [el("td", "mono", link(version.id)), ...figures.map((figure) => el("td", "number", figure))];
}

/** @param {AgentPrompts} prompts @param {string} filter @param {boolean} showsDiff @param {AbortSignal} signal */
function section({ agent, versions }, filter, showsDiff, signal) {
  const scores = [...new Set(versions.flatMap((version) => Object.keys(version.scores)))].sort();
  const columns = [["Version"], ...[...FIGURES, ...scores, ...TIMES].map((title) => [title, "number"]), ["Prompt", "number"]];
  const panel = el("div", "prompt-panel");
  /** @type {Version | null} */
  let shown = null;
  const toggles = versions.map((version) => button("Show", () => show(shown === version ? null : version)));

  /** @param {Version | null} version */
  function show(version) {
    shown = version;
    toggles.forEach((toggle, n) => toggle.setAttribute("aria-pressed", String(versions[n] === version)));
    panel.replaceChildren(...(version ? [el("h3", "mono", version.id), ...detail(version, versions, filter, signal)] : []));
  }

  const rows = versions.map((version, n) =>
    el("tr", {}, ...cells(version, scores, filter), el("td", "number", version.example && toggles[n])),
  );
  show(showsDiff && versions.length > 1 && versions[0].example ? versions[0] : null);
  const heading = el("h2", {}, agent, " ", el("span", "muted", count(versions.length, "version")));
  return el("section", "prompt-agent", heading, el("div", "prompt-table", table("", columns, el("tbody", {}, ...rows))), panel);
}

/** @param {any} page */
export default function promptsPage(page) {
  const { root, query } = page;
  const reload = latest(page, load);
  const bar = filterBar({ query, setQuery: page.setQuery, signal: page.signal, onChange: reload });
  const [results, footer] = [el("div", "results"), el("footer", "toolbar muted")];

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const filter = query.get("filter") ?? "";
    bar.refresh();
    results.replaceChildren(loading());
    footer.replaceChildren();
    try {
      /** @type {{agents: AgentPrompts[], more: boolean}} */
      const { agents, more } = await get("prompts", { filter }, signal);
      const edited = agents.filter((each) => each.versions.length > 1);
      const ordered = [...edited, ...agents.filter((each) => !edited.includes(each))];
      const why = el("p", {}, "A run has one when its model calls record their system prompt, or state its version.");
      const sections = ordered.map((each, n) => section(each, filter, n < DIFFS_OPEN, signal));
      results.replaceChildren(...(sections.length ? sections : [empty("No prompt versions", why)]));
      footer.append(more ? "Only the most used versions are shown. Narrow the filter for others." : "The figures are those of whole runs. ⟨⟩ marks a value filled in for each call.");
    } catch (error) {
      if (signal.aborted) return;
      const isBadFilter = /** @type {{status?: number}} */ (error).status === 422;
      if (isBadFilter) bar.showError(/** @type {Error} */ (error));
      results.replaceChildren(isBadFilter ? "" : failure(error, reload));
    }
  }

  page.setTitle("Prompts");
  page.onQuery(reload);
  root.classList.add("listing");
  root.append(el("div", "filters", el("div", "toolbar", el("h1", {}, "Prompts"), bar)), results, footer);
  reload();
}
