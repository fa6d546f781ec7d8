// Two runs side by side. The query holds the selected `step` ("A's span-B's span"), `different` and `cursor`.

import { el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { get } from "../api.js";
import diffView from "../diff-view.js";
import { badge, button, cost, empty, failure, href, loading, moment, number, stats, status, UNKNOWN } from "../ui.js";

export const styles = ["pages/compare.css"];

const PAGE = 300;
const LABELS = { only_a: ["only in A", "red"], only_b: ["only in B", "green"] };
const FIRSTS = { first_decision: "First decision that differs", first_divergence: "First divergence" };
const FIGURES = [
  ["Duration", "duration_ms", duration],
  ["Model calls", "llm_calls", number],
  ["Tool calls", "tool_calls", number],
  ["Tokens in", "input_tokens", number],
  ["Tokens out", "output_tokens", number],
  ["Cost", "cost_usd", (usd, side) => `${cost(usd)}${side.unpriced_calls ? "+" : ""}`],
];

const keyOf = (row) => `${row.a?.span_id ?? ""}-${row.b?.span_id ?? ""}`;
// A decision sets two steps side by side that the list may have in different rows.
const overlap = (one, other) => ["a", "b"].some((side) => one[side] && one[side].span_id === other?.[side]?.span_id);
const marks = (row) => [
  ...row.differences.map((name) => badge(...(LABELS[name] ?? [name, "amber"]))),
  ...(row.masked.length && !row.differences.length ? [badge("masked")] : []),
  ...(row.unrecorded.length ? [badge("unrecorded")] : []),
];
const change = (a, b, field, format) => [a, b].map((side) => (side?.[field] == null ? UNKNOWN : format(side[field], side))).join(" → ");

function figures(a, b) {
  const known = FIGURES.filter(([, field]) => (a?.[field] ?? b?.[field]) != null);
  return stats(known.map(([label, field, format]) => [label, change(a, b, field, format)]));
}

const runCard = (side, run) =>
  el(
    "a",
    { class: "card compare-run", href: href(["runs", run.id]) },
    el("div", "compare-line", badge(side, "blue"), el("b", "clip", run.name), status(run.status), el("span", "spacer"), moment(run.started_at)),
    el("div", "clip muted", run.input_summary ?? run.id),
  );

function stepCell(step, title, depth) {
  const cell = el("span", "compare-line", ...(step ? [el("span", { class: "clip", title: step.name }, title), step.status !== "ok" && status(step.status)] : [UNKNOWN]));
  cell.style.paddingLeft = `${Math.min(depth, 8) * 12}px`;
  return cell;
}

const rowView = (row) =>
  el(
    "button",
    { type: "button", class: `compare-row ${row.differences.length ? "differs" : ""}`, "data-step": keyOf(row) },
    stepCell(row.a, row.a_title, row.depth),
    stepCell(row.b, row.b_title, row.depth),
    el("span", "compare-line", ...marks(row)),
    el("span", "number muted", change(row.a, row.b, "duration_ms", duration)),
  );

function stepPane(row, params, diff) {
  const same = diff.masked.length ? "The same in both runs, apart from masked values." : "The same in both runs.";
  const side = (title, changes, recorded) => [
    el("h3", {}, title),
    changes.length ? diffView(changes) : el("p", "muted", recorded ? same : diff.unrecorded.length ? "Not recorded in both runs." : "Not recorded."),
  ];
  const open = (name) =>
    row[name] && el("a", { href: href(["runs", params[name]], { span: row[name].span_id }) }, `Open in ${name.toUpperCase()}`);
  return [
    el("div", "compare-line", el("h2", "clip", [...new Set([row.a_title, row.b_title].filter(Boolean))].join(" → ")), ...marks(row), el("span", "spacer"), open("a"), open("b")),
    figures(row.a, row.b),
    ...side("Input", diff.input, diff.input_recorded),
    ...side("Output", diff.output, diff.output_recorded),
    ...(diff.unrecorded.length ? [el("p", "muted", `Recorded in only one run, and not compared: ${diff.unrecorded.join(", ")}.`)] : []),
    ...(diff.masked.length ? [el("h3", {}, "Masked values that differ"), diffView(diff.masked)] : []),
  ];
}

export default async function compare({ root, params, query, setQuery, setTitle, signal }) {
  const path = `runs/${encodeURIComponent(params.a)}/compare/${encodeURIComponent(params.b)}`;
  const different = query.has("different");
  const result = await get(path, { different, cursor: query.get("cursor"), limit: PAGE }, signal);
  const firsts = Object.keys(FIRSTS).filter((name) => result[name]);
  if (firsts[0] !== result.lead) firsts.reverse();
  const firstRows = firsts.map((name) => result[`${name}_step`]);
  setTitle(`Compare ${result.b.name}`);

  const rows = new Map([...firstRows, ...result.steps].map((row) => [keyOf(row), row]));
  const list = el("div", { class: "compare-rows", role: "group", "aria-label": "Aligned steps" }, ...result.steps.map(rowView));
  const pane = el("section", { class: "compare-pane", "aria-label": "Step" });
  const here = (changes) => href(["compare", params.a, params.b], { different: different ? 1 : null, ...changes });
  const pageLink = (label, changes) => el("a", { class: "button", href: here(changes) }, label);
  let selected;

  async function select(key) {
    const row = (selected = rows.get(key));
    for (const node of list.children) {
      node.ariaCurrent = overlap(rows.get(node.dataset.step), row) ? "true" : null;
      if (node.ariaCurrent) node.scrollIntoView({ block: "nearest" });
    }
    if (!row) return pane.replaceChildren(empty("Select a step", el("p", {}, "Its figures and diffs show here.")));
    pane.replaceChildren(loading());
    const shown = await get(`${path}/diff`, { a: row.a?.span_id, b: row.b?.span_id }, signal).then(
      (diff) => stepPane(row, params, diff),
      (error) => [failure(error, () => select(key))],
    );
    if (selected === row) pane.replaceChildren(...shown);
  }

  function choose(key) {
    setQuery({ step: key });
    select(key);
  }

  list.onclick = ({ target }) => target.closest(".compare-row") && choose(target.closest(".compare-row").dataset.step);
  list.onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };

  const jump = (name) => {
    const target = result[`${name}_step`];
    if (result.steps.some((row) => overlap(row, target))) choose(keyOf(target));
    else location.hash = here({ different: null, cursor: result[`${name}_cursor`], step: keyOf(target) });
  };
  const verdictOf = (name) =>
    el(
      "div",
      name === result.lead ? "compare-verdict diverged" : "compare-also",
      el("b", {}, FIRSTS[name]),
      el("span", "spacer", result[name].reason),
      button(name === result.lead ? "Jump to it" : "Show", () => jump(name)),
    );
  const passedOver = result.first_decision?.passed_over;
  const inputs = !result.first_decision
    ? "The inputs differ, and no decision does."
    : `The inputs differ.${passedOver ? ` Passed over as following from that: ${count(passedOver, "earlier decision")}.` : ""}`;
  const agreement = result.masked_count
    ? `Only masked values differ, in ${count(result.masked_count, "step")}: generated ids, times or durations.`
    : "The runs did the same in all that was compared.";
  const verdicts = result.lead ? firsts.map(verdictOf) : [el("div", "compare-verdict", el("b", {}, "No divergence"), agreement)];
  root.append(
    el(
      "div",
      "compare",
      el(
        "header",
        {},
        el("div", "toolbar", el("h1", {}, "Compare"), el("span", "spacer"), el("a", { class: "button", href: href(["compare", params.b, params.a]) }, "Swap A and B")),
        el("div", "compare-runs", runCard("A", result.a), runCard("B", result.b)),
        figures(result.a, result.b),
        ...verdicts,
        result.inputs_differ && el("div", "muted", inputs),
        result.unrecorded_count > 0 &&
          el("div", "muted", `In ${count(result.unrecorded_count, "step")}, some content was recorded in only one run, and was not compared.`),
        !result.content_recorded && el("div", "muted", "Content was not recorded, so prompts and results could not be compared."),
      ),
      el(
        "section",
        "compare-steps",
        el(
          "div",
          "toolbar",
          el("span", "muted spacer", `${count(result.step_count, "step")}, ${number(result.different_count)} different`),
          query.has("cursor") && pageLink("First page", {}),
          result.next && pageLink("Next page", { cursor: result.next }),
          pageLink(different ? "Show all steps" : "Only differences", { different: different ? null : 1 }),
        ),
        el("div", "compare-row muted", el("span", {}, "A"), el("span", {}, "B"), el("span", {}, "Differs in"), el("span", "number", "Duration")),
        list,
      ),
      pane,
    ),
  );
  select(query.get("step") ?? (firstRows[0] && keyOf(firstRows[0])));
}
