// A table of the figures for each value of one field. Each figure links to its runs.

import { el } from "../../dom.js";
import { cost, href } from "../ui.js";
import { MEASURES, scoreMeasures, written } from "./figures.js";
import { percent, svg } from "./svg.js";
import { narrowed, runsLink } from "./links.js";

const OVERLAPPING = ["prompt", "model", "agent", "tool", "tag", "problem", "finding"];

/**
 * @param {import("./figures.js").Stats} stats
 * @param {{filter: string, by: string, sort: string}} view
 * @param {(sort: string) => void} setSort
 */
export function breakdown({ totals, groups, more }, { filter, by, sort }, setSort) {
  /** @type {import("./figures.js").Measure[]} */
  const measures = [...Object.values(MEASURES), ...scoreMeasures(totals)];
  const sorted = measures.find((measure) => measure.sort === sort.replace(/^-/, ""));
  const drawn = sorted ?? measures[0];
  const most = Math.max(0, ...groups.map((group) => drawn.value(group) ?? 0));

  const headings = measures.map((measure) => {
    const descending = sort === `-${measure.sort}`;
    const button = el("button", { type: "button" }, measure.title);
    button.onclick = () => setSort(descending ? measure.sort : `-${measure.sort}`);
    const order = measure === sorted && (descending ? "descending" : "ascending");
    return el("th", { class: "number", scope: "col", "aria-sort": order }, button);
  });

  const rows = groups.map((group) => {
    const name = group.title ?? group.key ?? "(none)";
    const label = group.key != null && group.agents?.length ? `${group.agents.join(", ")} · ${name}` : name;
    const width = percent(Math.max(0, drawn.value(group) ?? 0) / (most || 1));
    const meter = svg("svg", { class: `meter ${drawn.tone ?? ""}`, "aria-hidden": "true" }, svg("rect", { width, height: "100%" }));
    const cells = measures.map((measure) => {
      const text = written(measure, group);
      const value = measure.value(group);
      if (value == null || (measure.term && !value)) return el("td", "number muted", text);
      const link = runsLink(filter, `${group.term} ${measure.term ?? ""}`, measure.order);
      const each = measure === MEASURES.cost && el("div", "muted", `${cost(value / group.runs)} a run`);
      return el("td", "number", el("a", { href: link, class: measure.term && measure.tone }, text), each);
    });
    const only = { href: href(["overview"], { filter: narrowed(filter, group.term), by }), "aria-label": `Narrow to ${label}` };
    return el(
      "tr",
      {},
      el("td", "key", el("a", { href: runsLink(filter, group.term), title: label }, el("div", "clip", label), meter)),
      ...cells,
      el("td", "number", el("a", only, "Narrow")),
    );
  });

  const head = el("tr", {}, el("th", { scope: "col" }, by), ...headings, el("td", {}));
  const notes = [
    more && `These are the first ${groups.length}. Sort or filter to see others.`,
    OVERLAPPING.includes(by) && `A run counts whole under each ${by} that it has, so rows can add up to more than the total.`,
    by === "prompt" && el("a", { href: href(["prompts"], { filter }) }, "See what changed between versions."),
  ];
  return [
    el("div", "sideways", el("table", "table groups", el("thead", {}, head), el("tbody", {}, ...rows))),
    el("div", "toolbar muted", ...notes.filter(Boolean).map((note) => el("span", {}, note))),
  ];
}
