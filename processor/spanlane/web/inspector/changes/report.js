// What differs between two sets of runs, with each statement linked to its runs.

import { el } from "../../dom.js";
import { promptChanges } from "../prompt-changes.js";
import { MEASURES, scoreMeasures, written } from "../overview/figures.js";
import { runsLink } from "../overview/links.js";
import { percent, svg } from "../overview/svg.js";
import { badge, cost, href, table } from "../ui.js";

/** @import { Changes, Difference, PromptChange } from "spanlane-api" */

const share = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });

/**
 * The server puts names in backticks.
 * @param {string} text
 */
const sentence = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));

/**
 * @param {"a" | "b"} side
 * @param {string} label
 * @param {number} value
 */
function shareBar(side, label, value) {
  const bar = svg("svg", { class: `meter side-${side}`, "aria-hidden": "true" }, svg("rect", { width: percent(value), height: "100%" }));
  return [el("span", {}, label), bar, el("span", "number", share.format(value))];
}

/** @param {Difference} difference @param {string[]} labels */
function differenceRow({ text = "", worse, filter = "", field, term, a = 0, b = 0, before }, labels) {
  const problem = field === "problem" && el("a", { href: href(["problems", term.replace("problem:", "")]) }, "Open the problem");
  const words = el("div", "said", worse && badge("worse", "red"), " ", el("a", { href: runsLink(filter) }, ...sentence(text)), " ", problem);
  return el("li", {}, words, before == null && el("div", "shares muted", ...shareBar("a", labels[0], a), ...shareBar("b", labels[1], b)));
}

/** @param {Difference[]} differences @param {string[]} labels What to call the two sides. */
export const differenceList = (differences, labels) =>
  el("ol", "differences", ...differences.map((difference) => differenceRow(difference, labels)));

/**
 * What there is to say when the list of differences doesn't speak for itself.
 * @param {Changes} changes
 */
export function remark({ note, differences = [] }) {
  const text = note ?? (differences.length ? "" : "Nothing in the runs differs by more than chance.");
  return text ? [el("p", "remark", ...sentence(text))] : [];
}

/** @param {PromptChange} prompt */
export const promptSentence = (prompt) => sentence(prompt.text);

/** @param {PromptChange} prompt */
function promptSection(prompt) {
  const before = el("a", { href: runsLink(prompt.filter_a) }, `Runs of ${prompt.a}`);
  const after = el("a", { href: runsLink(prompt.filter_b) }, `Runs of ${prompt.b}`);
  const head = el("div", "toolbar", el("span", "spacer", ...promptSentence(prompt)), before, after);
  return el("div", "panel", head, ...(prompt.diff ? promptChanges(prompt.diff) : []));
}

/** @type {import("../overview/figures.js").Measure} */
const COST_A_RUN = {
  ...MEASURES.cost,
  title: "Cost a run",
  value: (of) => (of.cost_usd == null ? null : of.cost_usd / of.runs),
  format: cost,
};

/** @param {Changes} changes */
function totalsTable({ a, b, totals }) {
  const { runs, failed, users, median, p95 } = MEASURES;
  const scores = scoreMeasures({ ...totals.b, scores: { ...totals.a.scores, ...totals.b.scores } });
  /** @type {import("../overview/figures.js").Measure[]} */
  const measures = [runs, failed, users, median, p95, COST_A_RUN, ...scores];
  const sides = [{ name: "A", filter: a ?? "", figures: totals.a }, { name: "B", filter: b ?? "", figures: totals.b }];
  const rows = sides.map(({ name, filter, figures }) => {
    const cells = measures.map((measure) => {
      const text = written(measure, figures);
      return el("td", "number", measure.value(figures) ? el("a", { href: runsLink(filter, measure.term, measure.order) }, text) : text);
    });
    return el("tr", {}, el("td", "key", el("div", { class: "clip", title: filter }, `${name} `, el("code", "muted", filter))), ...cells);
  });
  const columns = [["Side"], ...measures.map((measure) => [measure.title, "number"])];
  return el("div", "sideways", table("groups", columns, el("tbody", {}, ...rows)));
}

/** @param {Changes} changes */
export function report(changes) {
  const { a, differences = [], prompts = [] } = changes;
  if (a == null) return remark(changes);
  const caution = el("p", "muted", "These things differ between the two sides. That doesn't make one the cause of another.");
  return [
    totalsTable(changes),
    el("section", {}, el("h2", {}, "How B differs from A"), ...remark(changes), ...(differences.length ? [differenceList(differences, ["A", "B"]), caution] : [])),
    ...(prompts.length ? [el("section", {}, el("h2", {}, "Prompts"), ...prompts.map(promptSection))] : []),
  ];
}
