// The figures that the overview shows of any set of runs.

import { count, duration } from "../../format.js";
import { scoreSort } from "../filter-terms.js";
import { UNKNOWN, cost, number } from "../ui.js";

/** @typedef {import("spanlane-api").paths["/api/stats"]["get"]["responses"][200]["content"]["application/json"]} Stats */
/** @typedef {Stats["totals"]} Figures */
/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} sort Its name as the `sort` of /api/stats.
 * @property {(figures: Figures) => number | null | undefined} value
 * @property {(value: number) => string} format
 * @property {(figures: Figures) => string} [note] What follows the value.
 * @property {string} [term] What the runs behind it also have to pass.
 * @property {string} [order] How the list sorts those runs.
 * @property {string} [tone]
 */

export const share = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });
const score = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** @param {{runs: number, failed: number}} counts */
export const failureRate = ({ runs, failed }) => share.format(runs ? failed / runs : 0);

/** @param {{runs: number, failed: number}} counts */
export const outcome = (counts) => `${count(counts.runs, "run")}, ${failureRate(counts)} failed`;

/** @satisfies {Record<string, Measure>} */
export const MEASURES = {
  runs: { title: "Runs", sort: "runs", value: (of) => of.runs, format: number },
  failed: {
    title: "Failed",
    sort: "failed",
    value: (of) => of.failed,
    format: number,
    note: (of) => ` (${failureRate(of)})`,
    term: "status:error",
    tone: "red",
  },
  users: { title: "Users", sort: "users", value: (of) => of.users, format: number, term: "user:*" },
  median: { title: "Median latency", sort: "duration", value: (of) => of.p50_ms, format: duration, order: "-duration" },
  p95: { title: "p95 latency", sort: "p95", value: (of) => of.p95_ms, format: duration, order: "-duration", tone: "amber" },
  tokens: { title: "Tokens", sort: "tokens", value: (of) => of.tokens, format: number, order: "-tokens" },
  cost: {
    title: "Cost",
    sort: "cost",
    value: (of) => of.cost_usd,
    format: cost,
    note: (of) => (of.unpriced_calls ? "+" : ""),
    order: "-cost",
    tone: "green",
  },
};

/**
 * A measure for each score that these runs have.
 * @param {Figures} totals
 * @returns {Measure[]}
 */
export const scoreMeasures = (totals) =>
  Object.keys(totals.scores).map((name) => ({
    title: `Mean ${name}`,
    sort: scoreSort(name),
    value: (of) => (Object.hasOwn(of.scores, name) ? of.scores[name] : null),
    format: score.format,
    order: `score.${name}`,
    tone: "purple",
  }));

/**
 * @param {Measure} measure
 * @param {Figures} figures
 */
export function written(measure, figures) {
  const value = measure.value(figures);
  return value == null ? UNKNOWN : measure.format(value) + (measure.note?.(figures) ?? "");
}
