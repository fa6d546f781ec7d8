// The first page: totals, charts over time, a breakdown and the map of agents, for the runs that pass a filter.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { arrivalNotice } from "../connect/arrival.js";
import { filterBar } from "../filter-bar.js";
import { plainSort } from "../filter-terms.js";
import { firstTrace } from "../first-trace.js";
import { onlyOthers } from "../only-others.js";
import { agentMap } from "../overview/agent-map.js";
import { breakdown } from "../overview/breakdown.js";
import { MEASURES, scoreMeasures, written } from "../overview/figures.js";
import { runsLink } from "../overview/links.js";
import { newestRelease } from "../overview/newest-release.js";
import { panel } from "../overview/panel.js";
import { releaseStarts } from "../overview/releases.js";
import { timeChart } from "../overview/time-chart.js";
import { topProblems } from "../overview/top-problems.js";
import { empty, href, stats } from "../ui.js";

export const styles = ["pages/lists.css", "overview/overview.css", "problems/problems.css", "changes/changes.css"];

/** @typedef {import("../overview/figures.js").Stats} Stats */
/** @typedef {import("../overview/figures.js").Measure} Measure */
/**
 * @typedef {object} Page What app.js gives a page.
 * @property {HTMLElement} root
 * @property {URLSearchParams} query
 * @property {(changes: Record<string, unknown>, options?: {push?: boolean}) => void} setQuery
 * @property {(listener: () => void) => void} onQuery
 * @property {(title: string) => void} setTitle
 * @property {AbortSignal} signal
 * @property {{keys_on: boolean, role: string}} me
 */

const FIELDS = ["release", "prompt", "model", "agent", "tool", "user", "tag"];
const OTHER_FIELDS = ["app", "environment", "session", "problem", "finding"];
const MAX_SCORE_CHARTS = 4;

/**
 * @param {string} filter
 * @param {AbortSignal} signal
 * @returns {Promise<{overTime: Stats, releases: Stats["groups"], leftOut: number}>}
 */
async function loadSummary(filter, signal) {
  const [overTime, releases] = await Promise.all([get("stats", { filter, every: "auto" }, signal), releaseStarts(filter, signal)]);
  const list = overTime.totals.runs || filter ? {} : await get("runs", { limit: 1 }, signal);
  return { overTime, releases, leftOut: list.left_out ?? 0 };
}

/**
 * @param {Stats["totals"]} totals
 * @param {string} filter
 */
function totalsRow(totals, filter) {
  /** @type {Measure[]} */
  const measures = [...Object.values(MEASURES), ...scoreMeasures(totals)];
  return stats(
    measures.map((measure) => {
      const link = el("a", { href: runsLink(filter, measure.term, measure.order) }, written(measure, totals));
      return [measure.title, measure.value(totals) == null ? null : link];
    }),
  );
}

const showOthers = () => el("a", { class: "button", href: href(["runs"], { traces: "other" }) }, "Show them");

/** @param {Page} page */
export default function overviewPage({ root, query, setQuery, onQuery, setTitle, signal, me }) {
  const [summary, groups, map] = [panel(signal), panel(signal), panel(signal)];
  const arrival = arrivalNotice(signal);
  const problems = topProblems(signal);
  const release = newestRelease(signal);
  const bar = filterBar({ query, setQuery, signal, onChange: update });
  const currentFilter = () => query.get("filter") ?? "";
  /** @type {string | undefined} */
  let shownFilter;
  /** @type {string[]} */
  let metadata = [];

  /** @param {Record<string, string | null>} changes */
  function change(changes) {
    setQuery(changes, { push: true });
    update();
  }

  const tabs = FIELDS.map((field) => {
    const tab = el("button", { type: "button", class: "button", value: field }, field[0].toUpperCase() + field.slice(1));
    tab.onclick = () => change({ by: field });
    return tab;
  });
  const others = el("select", { class: "field", "aria-label": "Another field" });
  others.onchange = () => change({ by: others.value });
  const breakdownSection = el("section", {}, el("div", "toolbar", el("h2", {}, "Break down by"), ...tabs, others), groups.node);
  const details = el("div", { class: "panel", hidden: true }, release.node, problems.node, breakdownSection, el("section", {}, el("h2", {}, "Agents and tools"), map.node));

  /** @param {string[]} metadata */
  function offerFields(metadata) {
    const by = query.get("by") ?? FIELDS[0];
    const names = new Set([...metadata, ...OTHER_FIELDS, by].filter((name) => !FIELDS.includes(name)));
    others.replaceChildren(new Option("Metadata and more", ""), ...[...names].map((name) => new Option(name, name, false, name === by)));
    for (const tab of tabs) tab.ariaPressed = String(tab.value === by);
  }

  async function showDetails() {
    const filter = currentFilter();
    details.hidden = false;
    problems.show(filter);
    showGroups();
    map.show(
      (loading) => get("map", { filter, limit: 6 }, loading),
      (answer) => agentMap(answer, filter),
    );
    release.show(filter);
    // The panels report a server that fails, and the other fields can be chosen without this answer.
    const { fields } = await get("fields", { filter, prefix: "meta." }, signal).catch(() => ({ fields: [] }));
    metadata = fields.map((/** @type {{name: string}} */ field) => field.name);
    offerFields(metadata);
  }

  function showGroups() {
    const by = query.get("by") ?? FIELDS[0];
    const view = { filter: currentFilter(), by, sort: plainSort(query.get("sort") ?? (by === "release" ? "-first_seen" : "-runs")) };
    offerFields(metadata);
    groups.show(
      (loading) => get("stats", { ...view, limit: 20 }, loading),
      (answer) => breakdown(answer, view, (sort) => change({ sort })),
    );
  }

  /** @param {Awaited<ReturnType<typeof loadSummary>>} answer */
  function drawSummary({ overTime, releases, leftOut }) {
    const filter = currentFilter();
    const { totals, series } = overTime;
    if (!filter) arrival.update(totals.runs);
    if (!totals.runs) {
      if (filter) return [empty("No run matches")];
      return [el("div", "waiting", leftOut ? onlyOthers(leftOut, showOthers()) : firstTrace(me))];
    }
    if (details.hidden) showDetails();
    const { runs, failed, p95, tokens, cost } = MEASURES;
    const measures = [runs, failed, p95, tokens, cost, ...scoreMeasures(totals).slice(0, MAX_SCORE_CHARTS)];
    const chart = (/** @type {Measure} */ measure) =>
      timeChart(measure, overTime, releases, filter, (chosen) => change({ filter: chosen }));
    return [
      totalsRow(totals, filter),
      el("div", "charts", ...(series.length ? measures.map(chart) : [])),
      el(
        "div",
        "muted",
        "A bar opens its runs, and a dashed line marks a release. To narrow the time, drag across a chart, ",
        "or hold Shift with the arrow keys and press Enter. ",
        totals.unpriced_calls > 0 && `A cost with a plus leaves out calls with no price (${totals.unpriced_calls} in all).`,
      ),
    ];
  }

  function update() {
    const filter = currentFilter();
    bar.refresh();
    if (filter === shownFilter) return details.hidden || showGroups();
    shownFilter = filter;
    // The summary is asked for first, so that it doesn't wait behind the details, which start once it has runs.
    details.hidden = true;
    problems.stop();
    groups.stop();
    map.stop();
    release.stop();
    return summary.show((loading) => loadSummary(filter, loading), drawSummary);
  }

  setTitle("Overview");
  onQuery(update);
  root.classList.add("overview");
  root.append(el("div", "filters", el("div", "toolbar", el("h1", {}, "Overview"), bar)), arrival.node, summary.node, details);
  update();
}
