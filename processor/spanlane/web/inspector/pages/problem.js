// One problem: how often it happens, in which releases, and examples that open on the step.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { filterBar } from "../filter-bar.js";
import { term, terms } from "../filter-terms.js";
import { MEASURES, share } from "../overview/figures.js";
import { narrowed, runsLink } from "../overview/links.js";
import { panel } from "../overview/panel.js";
import { releaseStarts } from "../overview/releases.js";
import { timeChart } from "../overview/time-chart.js";
import { stateBadge, stateButtons } from "../problems/state.js";
import { kindName } from "../problems/table.js";
import { rerunManyButton } from "../rerun-button.js";
import { cost, empty, href, moment, number, stats, table } from "../ui.js";

/** @import { ProblemDetail } from "spanlane-api" */
/** @typedef {import("../overview/figures.js").Stats} Stats */

export const styles = ["pages/lists.css", "overview/overview.css", "problems/problems.css"];

const MAX_RELEASES = 6;

/** @param {ProblemDetail} problem @param {string} filter */
const ofItsApp = ({ app }, filter) => (app ? narrowed(filter, term("app", app)) : filter);

/** @param {ProblemDetail} problem @param {string} filter */
function figures(problem, filter) {
  /** @param {string} text @param {string} more @param {string} [sort] */
  const link = (text, more, sort) => el("a", { href: runsLink(filter, `${problem.term} ${more}`, sort) }, text);
  return stats([
    ["Runs", link(number(problem.runs), "")],
    ["Ended in an error", problem.failed ? link(number(problem.failed), "status:error") : "0"],
    ["Users", problem.users && number(problem.users)],
    ["Cost of these runs", problem.cost_usd != null && link(cost(problem.cost_usd), "", "-cost")],
    ["First seen", moment(problem.first_seen)],
    ["First release", problem.first_release],
    ["Last seen", moment(problem.last_seen)],
    ["Kind", kindName(problem)],
    ["App", problem.app],
  ]);
}

/** @param {ProblemDetail} problem */
function examples(problem) {
  const items = problem.examples.map((example) => {
    const parts = [
      el("span", { class: "mono", dir: "auto" }, example.message || problem.title),
      moment(example.started_at),
      el("span", { class: "clip muted", dir: "auto" }, example.input_summary),
      el("span", "mono muted number", example.run_id.slice(0, 8)),
    ];
    return el("li", {}, el("a", { href: href(["runs", example.run_id], { span: example.span_id }) }, ...parts));
  });
  return el("section", {}, el("h2", {}, "Examples"), el("ul", { class: "problem-examples", "aria-label": "Examples" }, ...items));
}

/**
 * The newest releases are listed even if they don't have the problem, because that is how a fix shows.
 * @param {Awaited<ReturnType<typeof loadSpread>>} spread
 * @param {string} filter Keeps the runs that have the problem.
 */
function releaseTable({ affected, all }, filter) {
  const rows = all.groups.map((release) => {
    const runs = affected.groups.find(({ key }) => key === release.key)?.runs ?? 0;
    return el(
      "tr",
      {},
      el("td", {}, release.key ?? "(none)"),
      el("td", "number", runs ? el("a", { href: runsLink(filter, release.term) }, number(runs)) : "0"),
      el("td", "number", number(release.runs)),
      el("td", "number", share.format(runs / release.runs)),
    );
  });
  const columns = [["Release"], ["With this problem", "number"], ["All runs", "number"], ["Share", "number"]];
  return all.groups.some(({ key }) => key != null) && table("problem-releases", columns, el("tbody", {}, ...rows));
}

/**
 * @param {ProblemDetail} problem
 * @param {string} filter
 * @param {AbortSignal} signal
 * @returns {Promise<{affected: Stats, all: Stats, starts: Stats["groups"]}>}
 */
async function loadSpread(problem, filter, signal) {
  const ofApp = ofItsApp(problem, filter);
  const byRelease = { by: "release", sort: "-first_seen" };
  const [all, starts] = await Promise.all([
    get("stats", { ...byRelease, filter: ofApp, every: "auto", limit: MAX_RELEASES }, signal),
    releaseStarts(ofApp, signal),
  ]);
  const every = all.every && `${all.every}s`;
  const affected = await get("stats", { ...byRelease, filter: narrowed(ofApp, problem.term), every, limit: 1000 }, signal);
  return { affected, all, starts };
}

/**
 * The problem's runs over all the time in which its app ran, so that a chart shows when it began and whether it stopped.
 * @param {Awaited<ReturnType<typeof loadSpread>>} spread
 * @returns {Stats}
 */
function overTime({ affected, all }) {
  const series = all.series.map((bucket) => affected.series.find(({ since }) => since === bucket.since) ?? { ...bucket, runs: 0 });
  return { ...all, series };
}

/** @param {import("./overview.js").Page & {params: {id: string}}} page */
export default function problemPage(page) {
  const { root, query, signal, me, params } = page;
  const body = panel(signal);
  const bar = filterBar({ ...page, onChange: update });

  /** @param {string} filter @param {AbortSignal} loading */
  async function load(filter, loading) {
    /** @type {ProblemDetail} */
    const problem = await get(`problems/${encodeURIComponent(params.id)}`, { filter }, loading);
    return { problem, spread: await loadSpread(problem, filter, loading) };
  }

  /** @param {Awaited<ReturnType<typeof load>>} answer @param {string} filter */
  function draw({ problem, spread }, filter) {
    page.setTitle(problem.title);
    const title = el("div", "toolbar problem-title", el("h1", { dir: "auto" }, problem.title), stateBadge(problem));
    const sides = { filter: ofItsApp(problem, filter), by: "problem", a: `-${problem.term}`, b: problem.term };
    const contrast = el("a", { class: "button", href: href(["changes"], sides) }, "What sets these runs apart");
    const own = narrowed(filter, problem.term);
    const top = el("div", "problem-top", title, el("div", "toolbar", rerunManyButton(own), contrast, me.role === "admin" && stateButtons(problem, update)));
    if (!spread.all.series.length) return [top, empty("No run that matches has this problem")];
    const chart = timeChart({ ...MEASURES.runs, title: "Runs with this problem", tone: "red" }, overTime(spread), spread.starts, own, (chosen) => {
      page.setQuery({ filter: terms(chosen).filter((each) => each !== problem.term).join(" ") }, { push: true });
      update();
    });
    return [top, figures(problem, filter), el("div", "problem-spread", chart, releaseTable(spread, own)), examples(problem)];
  }

  function update() {
    const filter = query.get("filter") ?? "";
    bar.refresh();
    back.href = href(["problems"], { filter });
    body.show(
      (loading) => load(filter, loading),
      (answer) => draw(answer, filter),
    );
  }

  const back = el("a", "button", "All problems");
  page.onQuery(update);
  root.classList.add("overview", "problem");
  root.append(el("div", "filters", el("div", "toolbar narrowing", back, bar)), body.node);
  update();
}
