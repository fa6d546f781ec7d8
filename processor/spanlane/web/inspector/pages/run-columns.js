// The columns of the list of runs, and the controls that sort and choose them.

import { el } from "../../dom.js";
import { duration } from "../../format.js";
import { UNKNOWN, moment, status, tokens, totalCost } from "../ui.js";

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
  sort: `score.${name}`,
  cell: (_, scores) => (Object.hasOwn(scores, name) ? String(+scores[name].toPrecision(3)) : UNKNOWN),
});

/** The columns after a run's headline. @param {string[]} chosen @param {string[]} scoreNames @returns {Column[]} */
export function columns(chosen, scoreNames) {
  /** @type {Column[]} */
  const all = [
    { title: "Status", kind: "outcome", cell: (run) => status(run.status) },
    { title: "App", kind: "app", cell: (run) => clipped(run.app) },
    { title: "Agents", kind: "agents", cell: (run) => clipped(run.agents.join(", ")) },
    { title: "User", kind: "user", cell: (run) => clipped(run.user_id) },
    { title: "Release", kind: "release", cell: (run) => clipped(run.release) },
    ...scoreNames.map(scoreColumn),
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

/** The same choice as the headings give, for a screen too narrow for them. @param {Column[]} shown @param {string} sort */
export function sortOptions(shown, sort) {
  const options = shown.flatMap(({ title, sort: field }) => {
    if (!field) return [];
    const [down, up] = field === "started" ? ["Newest first", "Oldest first"] : [`${title}, highest first`, `${title}, lowest first`];
    return [new Option(down, `-${field}`), new Option(up, field)];
  });
  if (!options.some((option) => option.value === sort)) options.push(new Option(`By ${sort}`, sort));
  for (const option of options) option.selected = option.value === sort;
  return options;
}
