// One measure over time, as bars that each link to their runs, with releases marked.

import { el } from "../../dom.js";
import { withTerm } from "../filter-terms.js";
import { brush } from "./brush.js";
import { written } from "./figures.js";
import { runsLink } from "./links.js";
import { percent, svg, svgLink } from "./svg.js";

/** @typedef {import("./figures.js").Stats} Stats */

// These are shares of the chart. The space above the tallest bar holds the names of releases.
const BAR_ROOM = 0.84;
const LABEL_ROOM = 0.2;
const LABEL_LENGTH = 10;

const clock = /** @type {const} */ ({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const toMinutes = new Intl.DateTimeFormat("en", clock);
const toSeconds = new Intl.DateTimeFormat("en", { ...clock, second: "2-digit" });

/**
 * A line where each release's first run started. Where names would overlap, the newest is written.
 * @param {Stats["groups"]} releases Newest first.
 * @param {number} start
 * @param {number} end
 */
function releaseMarks(releases, start, end) {
  let labelled = Infinity;
  return releases.flatMap(({ key, first_seen: firstSeen }) => {
    const at = (Date.parse(firstSeen ?? "") - start) / (end - start);
    if (key == null || !(at >= 0 && at < 1)) return [];
    const x = percent(at);
    const mark = svg("g", { class: "release" }, svg("title", {}, `Release ${key}`), svg("line", { x1: x, x2: x, y2: "100%" }));
    if (labelled - at >= LABEL_ROOM) {
      const nearEnd = at > 1 - LABEL_ROOM;
      const name = key.length > LABEL_LENGTH ? `${key.slice(0, LABEL_LENGTH - 1)}…` : key;
      mark.append(svg("text", { x, y: 11, dx: nearEnd ? -4 : 4, "text-anchor": nearEnd ? "end" : "start" }, name));
      labelled = nearEnd ? at - LABEL_ROOM : at;
    }
    return [mark];
  });
}

/**
 * @param {import("./figures.js").Measure} measure
 * @param {Stats} stats Its series must not be empty.
 * @param {Stats["groups"]} releases
 * @param {string} filter
 * @param {(filter: string) => void} setFilter
 * @param {(bucket: Stats["series"][0]) => string} [linkTo] Where a bar leads, if not to its runs.
 */
export function timeChart(measure, { series, every }, releases, filter, setFilter, linkTo) {
  const [start, end] = [Date.parse(series[0].since), Date.parse(series[series.length - 1].until)];
  const times = (every ?? 0) < 60 ? toSeconds : toMinutes;
  const values = series.map(measure.value).filter((value) => value != null);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const y = (/** @type {number} */ value) => 1 - (BAR_ROOM * (value - low)) / (high - low || 1);
  const slot = 1 / series.length;
  const scale = values.length ? `highest ${measure.format(Math.max(...values))}` : "not recorded";
  const readout = el("span", "muted clip", scale);

  const bars = series.map((bucket, index) => {
    const value = measure.value(bucket);
    if (value == null || !bucket.runs || (measure.term && !value)) return null;
    const label = `${times.formatRange(new Date(bucket.since), new Date(bucket.until))}: ${written(measure, bucket)}`;
    const height = Math.max(Math.abs(y(value) - y(0)), 0.01);
    const top = value < 0 ? y(0) : y(0) - height;
    const bar = svgLink(
      linkTo?.(bucket) ?? runsLink(filter, `${bucket.term} ${measure.term ?? ""}`, measure.order),
      label,
      "bar",
      svg("rect", { class: "slot", x: percent(index * slot), width: percent(slot), height: "100%" }),
      svg("rect", { x: percent((index + 0.1) * slot), width: percent(0.8 * slot), y: percent(top), height: percent(height) }),
    );
    bar.onpointerenter = () => (readout.textContent = label);
    bar.onpointerleave = () => (readout.textContent = scale);
    return { bar, label };
  });
  const links = bars.map((each) => each?.bar ?? null);
  const chart = svg(
    "svg",
    { class: `plot ${measure.tone ?? ""}`, role: "group", "aria-label": `${measure.title} over time` },
    svg("line", { class: "rule", x2: "100%", y1: percent(y(high)), y2: percent(y(high)) }),
    svg("line", { class: "rule", x2: "100%", y1: percent(y(0)), y2: percent(y(0)) }),
    ...links.filter((link) => link !== null),
    ...releaseMarks(releases, start, end),
  );
  const figure = el(
    "figure",
    "card chart",
    el("figcaption", {}, el("h2", "clip", measure.title), readout),
    chart,
    el("div", "axis muted", el("span", {}, times.format(start)), el("span", {}, times.format(end))),
  );
  figure.addEventListener("focusin", (/** @type {Event} */ { target }) => {
    readout.textContent = bars.find((each) => each?.bar === target)?.label ?? scale;
  });
  figure.addEventListener("focusout", () => (readout.textContent = scale));
  // The outermost bars may reach past the filter's own range, so choosing one leaves that end as it is.
  brush(chart, links, (first, last) => {
    const from = first > 0 ? withTerm(filter, "since", series[first].since) : filter;
    setFilter(last < series.length - 1 ? withTerm(from, "until", series[last].until) : from);
  });
  return figure;
}
