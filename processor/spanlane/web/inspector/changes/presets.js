// The ready-made ways to choose two sets of runs. Each offers pairs of filters for the runs that pass the page's filter.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { get } from "../api.js";
import { term, terms } from "../filter-terms.js";
import { MEASURES, scoreMeasures } from "../overview/figures.js";
import { timeChart } from "../overview/time-chart.js";
import { button, href } from "../ui.js";

/** @typedef {import("../overview/figures.js").Stats} Stats */
/** @typedef {{a: string, b: string}} Sides */
/** @typedef {{label: string, term: string}} Choice */
/**
 * @typedef {object} View
 * @property {string} filter
 * @property {Sides} sides Those being compared.
 * @property {(changes: Record<string, string | null>) => void} change Writes to the page's address.
 */
/**
 * @typedef {object} Offer
 * @property {Sides} [first] The pair to compare until the reader chooses one.
 * @property {(view: View) => Node[]} draw
 */
/** @typedef {{title: string, load: (filter: string, signal: AbortSignal) => Promise<Offer>}} Preset */

const MOST_CHOICES = 200;

/** @param {string} text */
const hint = (text) => el("p", "muted", text);

/** @param {string} text @returns {Offer} */
const nothing = (text) => ({ draw: () => [hint(text)] });

/**
 * A menu for each side.
 * @param {string} noun
 * @param {Choice[]} choices
 * @param {View} view
 */
function menus(noun, choices, { sides, change }) {
  const [before, after] = /** @type {const} */ (["a", "b"]).map((side) => {
    const given = terms(sides[side]);
    const others = given.filter((each) => !choices.some((choice) => choice.term === each));
    const options = choices.map((choice) => new Option(choice.label, choice.term, false, given.includes(choice.term)));
    const none = el("option", { value: "", hidden: true }, "Choose…");
    const menu = el("select", { class: "field", "aria-label": `${noun} ${side.toUpperCase()}` }, none, ...options);
    menu.onchange = () => change({ ...sides, [side]: [...others, menu.value].join(" ") });
    return menu;
  });
  return [el("div", "toolbar", "From", before, "to", after)];
}

/** @type {Preset["load"]} */
async function releases(filter, signal) {
  /** @type {Stats} */
  const { groups } = await get("stats", { filter, by: "release", sort: "-first_seen", limit: MOST_CHOICES }, signal);
  const choices = groups.filter((group) => group.key != null).map(({ key, runs, term }) => ({ label: `${key} (${count(runs, "run")})`, term }));
  if (choices.length < 2) return nothing("A run's release is the service.version that its sender states.");
  return { draw: (view) => menus("Release", choices, view) };
}

/** @type {Preset["load"]} */
async function promptVersions(filter, signal) {
  /** @type {import("spanlane-api").Prompts} */
  const { agents } = await get("prompts", { filter, limit: MOST_CHOICES }, signal);
  const choices = agents
    .filter(({ versions }) => versions.length > 1)
    .flatMap(({ agent, versions }) => versions.map(({ id, runs, term }) => ({ label: `${agent} · ${id} (${count(runs, "run")})`, term })));
  if (!choices.length) return nothing("No agent has two versions of its prompt among these runs.");
  return { first: { a: choices[1].term, b: choices[0].term }, draw: (view) => menus("Prompt version", choices, view) };
}

/** @type {Preset["load"]} */
async function moments(filter, signal) {
  /** @type {Stats} */
  const overTime = await get("stats", { filter, every: "auto" }, signal);
  if (!overTime.series.length) return nothing("No run matches.");
  const measures = [MEASURES.runs, MEASURES.failed, MEASURES.p95, MEASURES.cost, ...scoreMeasures(overTime.totals).slice(0, 2)];

  /** @param {View} view */
  function draw({ sides, change }) {
    /** @param {string} moment */
    const around = (moment) => href(["changes"], { filter, by: "moment", a: term("until", moment), b: term("since", moment) });
    const chosen = overTime.series.findIndex(({ since }) => term("since", since) === sides.b);
    const earlier = new Set(overTime.series.slice(0, Math.max(chosen, 0)).map(({ since }) => around(since)));
    const charts = el(
      "div",
      "charts",
      ...measures.map((measure) => timeChart(measure, overTime, [], filter, (narrower) => change({ filter: narrower }), ({ since }) => around(since))),
    );
    for (const bar of charts.querySelectorAll("a")) bar.classList.toggle("side-a", earlier.has(bar.getAttribute("href")));
    return [hint("Click a bar to compare the runs from then on with those before it. Drag across a chart to narrow the time."), charts];
  }

  return { draw };
}

/** @type {Preset["load"]} */
async function badScores(filter, signal) {
  /** @type {import("spanlane-api").BadScores} */
  const { terms } = await get("bad-scores", { filter }, signal);
  if (!terms.length) return nothing("None of these runs has a bad score.");
  const pairs = terms.map((bad) => ({ a: `-${bad}`, b: bad }));

  /** @param {View} view */
  function draw({ sides, change }) {
    const buttons = pairs.map((pair) => Object.assign(button(pair.b, () => change(pair), "mono"), { ariaPressed: String(pair.b === sides.b) }));
    return [el("div", "toolbar", "The rest against", ...buttons)];
  }

  return { first: pairs[0], draw };
}

/** @type {Map<string, Preset>} By the `by` of the page's address. */
export const PRESETS = new Map([
  ["release", { title: "Releases", load: releases }],
  ["prompt", { title: "Prompt versions", load: promptVersions }],
  ["moment", { title: "Before and after", load: moments }],
  ["score", { title: "Badly scored", load: badScores }],
]);
