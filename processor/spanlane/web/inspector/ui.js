// Elements and figures that the pages share. Their classes are in app.css.

import { el } from "../dom.js";
import { count } from "../format.js";
import { queryString } from "./api.js";

export const UNKNOWN = "–";
const TONES = { ok: "green", error: "red", paused: "amber", running: "blue" };

/** A link within the inspector: href(["runs", id], { span }). */
export const href = (parts, query = {}) => `#/${parts.map(encodeURIComponent).join("/")}${queryString(query)}`;

/** `tone` is green, red, amber, blue or purple. */
export const badge = (label, tone = "", title) => el("span", { class: `badge ${tone}`, title }, label);

export const status = (name) => el("span", `badge status ${TONES[name] ?? ""}`, name);

export function button(label, onClick, kind = "") {
  const node = el("button", { type: "button", class: `button ${kind}` }, label);
  node.onclick = onClick;
  return node;
}

export function copyButton(value) {
  const copy = async () => {
    await navigator.clipboard.writeText(value);
    node.textContent = "Copied";
  };
  const node = button("Copy", copy);
  node.hidden = !isSecureContext;
  return node;
}

export const loading = (label = "Loading…") => el("div", { class: "state loading", role: "status" }, label);

export const empty = (title, ...more) => el("div", "state", el("h2", {}, title), ...more);

export const failure = (error, retry) =>
  el(
    "div",
    { class: "state failure", role: "alert" },
    el("h2", {}, error.status === 404 ? "Not found" : "This can't be shown"),
    el("p", {}, error.message),
    retry && button("Try again", retry),
  );

/** Labelled figures in a row, from [label, value] pairs. */
export const stats = (pairs) =>
  el("dl", "stats", ...pairs.map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value || UNKNOWN))));

/** Columns are [title, class] pairs. The class "number" aligns right. */
export const table = (kind, columns, body) =>
  el(
    "table",
    `table ${kind}`,
    el("thead", {}, el("tr", {}, ...columns.map(([title, name]) => el("th", { class: name, scope: "col" }, title)))),
    body,
  );

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const dayAndTime = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

export const number = (n) => (n == null ? UNKNOWN : n < 10_000 ? n.toLocaleString("en") : compact.format(n));

export const tokens = ({ input_tokens: input, output_tokens: output }) =>
  input == null && output == null ? UNKNOWN : `${number(input)} → ${number(output)}`;

export const cost = (usd) => (usd == null ? UNKNOWN : `$${usd < 0.1 ? small.format(usd) : usd.toFixed(2)}`);

const COST_SOURCES = {
  billed: ["billed", "The sender reported this charge"],
  estimated: ["estimated", "Worked out from the usage and public list prices"],
  price_file: ["at your prices", "Worked out from the usage and your price file"],
  replayed: ["replayed", "The replies came from the recording of the original run"],
  mixed: ["from mixed sources", "Each step says whether its cost is billed, estimated or at your prices"],
};

/** Where a run's or a step's cost comes from, if it has one. */
export function costSource({ cost_source: source }) {
  const [words, title] = COST_SOURCES[source] ?? [];
  return words && el("span", { class: "muted", title }, words);
}

export const withCostSource = (figure, step) => el("span", "", figure, " ", costSource(step) ?? "");

/** The cost of a run, a session or any other total. A plus marks one that leaves out calls with no price. */
export function totalCost({ cost_usd: usd, unpriced_calls: unpriced }, explained = false) {
  if (!unpriced) return cost(usd);
  const figure = usd == null ? UNKNOWN : `${cost(usd)}+`;
  const missing = `${count(unpriced, "call")} with no price`;
  return el("span", { title: `Leaves out ${missing}` }, figure, explained && el("span", "muted", ` (${missing})`));
}

/** An RFC 3339 time, in the reader's zone. */
export const moment = (time) => el("time", { datetime: time, title: time }, dayAndTime.format(new Date(time)));
