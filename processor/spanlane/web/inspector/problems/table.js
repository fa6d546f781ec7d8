// Problems as rows, each with its trend. The Problems page and the overview both show these.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { linkedRow } from "../listing.js";
import { runsLink } from "../overview/links.js";
import { percent, svg } from "../overview/svg.js";
import { UNKNOWN, cost, href, moment, number, table } from "../ui.js";
import { stateBadge } from "./state.js";

/** @import { Problem, Problems } from "spanlane-api" */

const COLUMNS = [
  ["Problem"],
  ["Trend", "problem-trend"],
  ["Runs", "number problem-count"],
  ["Users", "number problem-count problem-minor"],
  ["Cost", "number problem-count problem-minor"],
  ["Last seen", "number problem-when"],
];
// A bucket with one run must stay visible beside a bucket with thousands.
const LEAST_BAR = 0.08;

const times = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @param {Problem} problem */
export const kindName = ({ kind }) => kind.replaceAll("_", " ");

/** @param {number[]} counts @param {string} period */
function trend(counts, period) {
  const most = Math.max(1, ...counts);
  const slot = 1 / counts.length;
  const bars = counts.flatMap((runs, index) => {
    const height = Math.max(runs / most, LEAST_BAR);
    return runs ? [svg("rect", { x: percent((index + 0.1) * slot), width: percent(0.8 * slot), y: percent(1 - height), height: percent(height) })] : [];
  });
  const label = `${period}: the tallest bar is ${count(most, "run")}`;
  return svg("svg", { class: "trend", role: "img", "aria-label": label }, svg("title", {}, label), ...bars);
}

/**
 * @param {Problems} page
 * @param {string} filter
 * @param {(problem: Problem) => HTMLElement} [actions] Makes a last cell for each row.
 * @returns {HTMLElement}
 */
export function problemTable({ problems, since, until }, filter, actions) {
  const period = since && until ? times.formatRange(new Date(since), new Date(until)) : "";
  const rows = problems.map((problem) => {
    const link = el("a", { class: "clip", dir: "auto", title: problem.title, href: href(["problems", problem.id], { filter }) }, problem.title);
    const about = [kindName(problem), problem.app, problem.first_release && `first seen in ${problem.first_release}`];
    return linkedRow(
      {},
      el("td", {}, el("div", "headline", link, problem.state !== "open" && stateBadge(problem)), el("div", "clip muted", about.filter(Boolean).join(" · "))),
      el("td", "problem-trend", trend(problem.trend, period)),
      el("td", "number", el("a", { href: runsLink(filter, problem.term) }, number(problem.runs))),
      el("td", "number problem-minor", problem.users ? number(problem.users) : UNKNOWN),
      el("td", "number problem-minor", cost(problem.cost_usd)),
      el("td", "number problem-when", moment(problem.last_seen)),
      actions && el("td", "problem-change", actions(problem)),
    );
  });
  return table("problems", actions ? [...COLUMNS, ["Actions", "problem-change"]] : COLUMNS, el("tbody", {}, ...rows));
}
