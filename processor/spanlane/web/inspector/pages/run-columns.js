// The columns of the list of runs, and the controls that sort and choose them.

import { el } from "../../dom.js";
import { duration } from "../../format.js";
import { scoreSort } from "../filter-terms.js";
import { UNKNOWN, moment, number, status, tokens, totalCost } from "../ui.js";

/**
 * @typedef {import("spanlane-api").Run} Run
 * @typedef {Record<string, number>} Scores
 * @typedef {{title: string, kind: string, sort?: string, cell: (run: Run, scores: Scores) => Node | string}} Column
 */

export const NEWEST_FIRST = "-started";
export const OPTIONAL = ["user", "release", "score"];

/** @param {string | null | undefined} text */
const clipped = (text) => el("div", { class: "clip muted", title: text }, text || UNKNOWN);

/** @param {string} name @returns {Column} */
const scoreColumn = (name) => ({
  title: name,
  kind: "number score-value",
  sort: scoreSort(name),
  cell: (_, scores) => (Object.hasOwn(scores, name) ? String(+scores[name].toPrecision(3)) : UNKNOWN),
});

/** These have a column only while the list is sorted by them. @type {Column[]} */
const COUNTS = [
  { title: "Model calls", kind: "number", sort: "llm_calls", cell: (run) => number(run.llm_calls) },
  { title: "Tool calls", kind: "number", sort: "tool_calls", cell: (run) => number(run.tool_calls) },
  { title: "Spans", kind: "number", sort: "spans", cell: (run) => number(run.span_count) },
];

/**
 * The columns after a run's headline.
 * @param {string[]} chosen @param {string[]} scoreNames @param {string} sort @returns {Column[]}
 */
export function columns(chosen, scoreNames, sort) {
  /** @type {Column[]} */
  const all = [
    { title: "Status", kind: "outcome", cell: (run) => status(run.status) },
    { title: "App", kind: "app", cell: (run) => clipped(run.app) },
    { title: "Agents", kind: "agents", cell: (run) => clipped(run.agents.join(", ")) },
    { title: "User", kind: "user", cell: (run) => clipped(run.user_id) },
    { title: "Release", kind: "release", cell: (run) => clipped(run.release) },
    ...scoreNames.map(scoreColumn),
    ...COUNTS.filter((column) => column.sort === sortedField(sort)),
    { title: "Time", kind: "number short", sort: "duration", cell: (run) => duration(run.duration_ms) },
    { title: "Tokens", kind: "number tokens", sort: "tokens", cell: tokens },
    { title: "Cost", kind: "number short", sort: "cost", cell: (run) => totalCost(run) },
    { title: "Started", kind: "number when", sort: "started", cell: (run) => moment(run.started_at) },
  ];
  return all.filter(({ kind }) => !OPTIONAL.includes(kind) || chosen.includes(kind));
}

/** @param {string} sort */
export const sortedField = (sort) => sort.replace(/^-/, "");

/** @param {Column} column @param {string} sort */
export const classOf = (column, sort) => (column.sort === sortedField(sort) ? `${column.kind} sorted` : column.kind);

/** A click sorts with the greatest first, and another turns that round. @param {Column} column @param {string} sort @param {(sort: string) => void} onSort */
export function heading(column, sort, onSort) {
  const { title, sort: field } = column;
  const cell = el("th", { class: classOf(column, sort), scope: "col" });
  const button = el("button", { type: "button", class: "clip", title: `Sort by ${field}` }, title);
  button.onclick = () => onSort(sort === `-${field}` ? `${field}` : `-${field}`);
  cell.append(field ? button : title);
  if (field === sortedField(sort)) cell.ariaSort = sort === field ? "ascending" : "descending";
  return cell;
}

/** Every order on offer, including those whose column is not on the screen. @param {Column[]} shown @param {string} sort */
export function sortOptions(shown, sort) {
  const options = [...new Set([...shown, ...COUNTS])].flatMap(({ title, sort: field }) => {
    if (!field) return [];
    const [down, up] = field === "started" ? ["Newest first", "Oldest first"] : [`${title}, highest first`, `${title}, lowest first`];
    return [new Option(down, `-${field}`), new Option(up, field)];
  });
  if (!options.some((option) => option.value === sort)) options.push(new Option(`By ${sort}`, sort));
  for (const option of options) option.selected = option.value === sort;
  return options;
}
