// The list of runs: filtered, searched and paged, and live on its newest page.

import { Keyed, arrange, el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { subscribe } from "../../stream.js";
import { get, url } from "../api.js";
import { findingBadges } from "../findings.js";
import { firstTrace } from "../first-trace.js";
import { Filters, TIMES, latest, linkedRow, period } from "../listing.js";
import { UNKNOWN, badge, button, empty, failure, href, loading, moment, status, table, tokens, totalCost } from "../ui.js";

export const styles = ["pages/lists.css"];

const STATUSES = ["ok", "error", "paused", "running", "incomplete"];
const FINDINGS = ["tool_loop", "handoff_loop", "swallowed_error", "context_growth", "cache_break"];
// Filters that take a name: the parameter, its label, and the names of that kind in a run.
const NAMED = [
  ["app", "App", (run) => [run.app]],
  ["agent", "Agent", (run) => run.agents],
  ["tool", "Tool", (run) => run.tools],
  ["model", "Model", (run) => run.models],
  ["finding", "Finding", (run) => run.findings.map((finding) => finding.kind)],
];
const MORE = [
  ["environment", "Environment", (run) => [run.environment]],
  ["session_id", "Session", () => []],
  ["user_id", "User", (run) => [run.user_id]],
  ["id_prefix", "Run id", () => []],
  ["skill", "Skill", () => []],
  ["score", "Score", () => []],
  ["score_min", "Score at least", () => []],
  ["score_max", "Score at most", () => []],
  ["score_label", "Score label", () => []],
];
const PARAMETERS = ["status", "traces", ...[...NAMED, ...MORE].map(([name]) => name)];
const TRACES = [
  ["other", "Traces with no AI step"],
  ["all", "All traces"],
];
const COLUMNS = [
  ["", "pick"],
  ["Run"],
  ["Status", "outcome"],
  ["App", "app"],
  ["Agents", "agents"],
  ["Time", "number short"],
  ["Tokens", "number"],
  ["Cost", "number short"],
  ["Started", "number when"],
];
const MAX_SUGGESTIONS = 200;
const REFRESH_MS = 700;
// The stream is silent about a run that is erased or stops matching.
const QUIET_REFRESH_MS = 15_000;
// It is also silent about traces with no AI step, which someone who waits for a first run must hear of soon.
const EMPTY_REFRESH_MS = 2000;

function snippet(run, match) {
  const link = { class: "snippet", href: href(["runs", run.id], { span: match.span_id }) };
  return el("a", link, badge(match.name || "log"), match.before, el("mark", {}, match.text), match.after);
}

function row(run, match, onPick) {
  const title = run.input_summary || run.name || run.id;
  const box = el("input", { type: "checkbox", value: run.id, "aria-label": `Compare ${title}` });
  box.onchange = () => onPick(run.id);
  const headline = el(
    "div",
    "headline",
    el("a", { class: "clip", href: href(["runs", run.id]), title }, title),
    ...findingBadges(run.findings),
    ...Object.entries(run.hooks).map(([hook, rounds]) => badge(`${hook} × ${rounds}`, "", "Rounds of captured handlers")),
  );
  const outcome = el("div", run.error ? "clip failed" : "clip muted", run.error || run.output_summary);
  const clipped = (name, text) => el("td", { class: `${name} clip`, title: text }, text || UNKNOWN);
  return linkedRow(
    { "data-run": run.id },
    el("td", "pick", el("label", {}, box)),
    el("td", {}, headline, match ? snippet(run, match) : outcome),
    el("td", {}, status(run.status)),
    clipped("app", run.app),
    clipped("agents", run.agents.join(", ")),
    el("td", "number", duration(run.duration_ms)),
    el("td", "number", tokens(run)),
    el("td", "number", totalCost(run)),
    el("td", "number", moment(run.started_at)),
  );
}

function progress({ runs, back_to: backTo, timed_out: timedOut }) {
  const reach = backTo ? [", back to ", moment(backTo)] : [];
  return el("span", {}, `Searched ${count(runs, "run")}`, ...reach, timedOut && ", then ran out of time.");
}

export default function runsPage(page) {
  const { root, query } = page;
  const reload = latest(page, load);
  const filters = new Filters(page, reload);
  const rows = new Keyed();
  const [body, results, footer] = [el("tbody", {}), el("div", "results"), el("footer", "toolbar muted")];
  const list = table("rows", COLUMNS, body);
  const suggestions = Object.fromEntries([...NAMED, ...MORE].map(([name]) => [name, el("datalist", { id: `${name}s` })]));

  function suggest(name, values) {
    const known = [...suggestions[name].options].map((option) => option.value);
    const fresh = [...new Set([...known, ...values.filter(Boolean)])].slice(known.length, MAX_SUGGESTIONS);
    suggestions[name].append(...fresh.map((value) => el("option", { value })));
  }

  const picked = () => query.get("pick")?.split(",") ?? [];
  const compare = button("", () => (location.hash = href(["compare", ...picked()])), "primary");
  const unpick = button("Unselect", () => setPicked([]));

  function setPicked(ids) {
    page.setQuery({ pick: ids.join(",") });
    for (const box of body.querySelectorAll(".pick input")) box.checked = ids.includes(box.value);
    compare.textContent = ids.length === 2 ? "Compare" : "Pick one more to compare";
    compare.disabled = ids.length !== 2;
    compare.hidden = unpick.hidden = !ids.length;
  }

  const toggle = (id) => setPicked(picked().includes(id) ? picked().filter((each) => each !== id) : [...picked(), id].slice(-2));

  const narrowing = () => [...query.keys()].filter((name) => name !== "pick" && name !== "paused");
  const clear = button("Clear", () => filters.set(Object.fromEntries(narrowing().map((name) => [name, null]))));
  const live = button("Live", () => filters.set({ paused: query.has("paused") ? null : 1 }), "live");
  const named = ([name, label]) => filters.text(name, label, suggestions[name]);
  const search = filters.text("q", "Search prompts and results");
  search.maxLength = 200;
  const traces = filters.choice("traces", "Traces", TRACES);
  traces.options[0].text = "AI runs";
  const extras = [traces, ...MORE.map(named), filters.moment("since", "From", { time: null }), filters.moment("until", "To")];
  const more = el("div", { class: "toolbar", hidden: true }, ...extras);
  const showMore = (open) => (more.hidden = !(moreButton.ariaExpanded = open));
  const moreButton = button("More filters", () => showMore(more.hidden));
  const howTo = firstTrace(page.me);

  const showOthers = () => button("Show them", () => filters.set({ traces: "other" }));

  function onlyOthers(leftOut) {
    const why = "They may be web requests, or come from a framework whose attributes spanlane doesn't recognize.";
    return empty("No AI runs yet", el("p", {}, `Left out: ${count(leftOut, "trace")} with no AI step. ${why}`), showOthers());
  }

  function draw({ runs, next, matches = {}, searched, left_out: leftOut }) {
    for (const [name, , namesIn] of [...NAMED, ...MORE]) suggest(name, runs.flatMap(namesIn));
    const rowOf = (run) => rows.get(run.id, [JSON.stringify([run, matches[run.id]])], () => row(run, matches[run.id], toggle));
    arrange(body, runs.map(rowOf));
    rows.sweep();
    setPicked(picked());
    const nothing = narrowing().length ? empty(searched?.timed_out ? "No match so far" : "No run matches") : howTo;
    const explained = !runs.length && leftOut && !narrowing().length;
    arrange(results, [runs.length ? list : explained ? onlyOthers(leftOut) : nothing]);
    const pager = filters.pager(next, searched?.timed_out ? "Keep searching" : "Older");
    const shown = searched ? progress(searched) : count(runs.length, query.has("traces") ? "trace" : "run");
    const others = leftOut && !explained ? [` · ${count(leftOut, "trace")} with no AI step left out `, showOthers()] : [];
    footer.replaceChildren(el("span", "spacer", shown, ...others), pager);
  }

  function load(signal) {
    const wanted = () => ({ ...Object.fromEntries(PARAMETERS.map((name) => [name, query.get(name)])), ...period(query) });
    const following = !["q", "cursor", "paused"].some((name) => query.has(name));
    filters.show();
    showMore(!more.hidden || Boolean(more.querySelector(".set")));
    setPicked(picked());
    clear.hidden = !narrowing().length;
    live.disabled = query.has("q") || query.has("cursor");
    live.ariaPressed = following;
    live.textContent = "Live";
    results.replaceChildren(loading(query.has("q") ? "Searching…" : undefined));
    footer.replaceChildren();

    // The stream only says when to ask again, so the server alone decides what the page holds.
    let busy, stale, drawn;
    async function refresh() {
      stale = true;
      if (busy) return;
      for (busy = true; stale && !signal.aborted; await new Promise((done) => setTimeout(done, REFRESH_MS))) {
        stale = false;
        try {
          const found = await get("runs", { ...wanted(), q: query.get("q"), cursor: query.get("cursor") }, signal);
          if (!signal.aborted && drawn !== (drawn = JSON.stringify(found))) draw(found);
        } catch (error) {
          if (!signal.aborted && !drawn) results.replaceChildren(failure(error, reload));
        }
      }
      busy = false;
    }
    refresh();
    if (!following) return;
    const onState = (state) => {
      live.textContent = { connected: "Live", reconnecting: "Reconnecting…", refused: "Not live" }[state];
      if (state !== "reconnecting") refresh();
    };
    // A browser has six connections to a server, so a tab out of sight gives its own up.
    const follow = latest({ signal }, (watching) => {
      if (document.hidden) return;
      subscribe(url("stream", wanted()), { signal: watching, onMessage: refresh, onState });
      const timer = setInterval(refresh, QUIET_REFRESH_MS);
      const whileEmpty = setInterval(() => list.isConnected || refresh(), EMPTY_REFRESH_MS);
      watching.addEventListener("abort", () => [timer, whileEmpty].forEach(clearInterval));
    });
    document.addEventListener("visibilitychange", follow, { signal });
    follow();
  }

  function focusSearch(event) {
    if (event.key !== "/" || event.target.matches(".field")) return;
    event.preventDefault();
    search.select();
  }

  page.setTitle("Runs");
  page.onQuery(reload);
  addEventListener("keydown", focusSearch, { signal: page.signal });
  root.classList.add("listing");
  root.append(
    el(
      "div",
      "filters",
      el("div", "toolbar", el("h1", {}, "Runs"), search, el("span", "spacer"), unpick, compare, live),
      el(
        "div",
        "toolbar",
        filters.choice("time", "Time", TIMES, { since: null }),
        filters.choice("status", "Status", STATUSES.map((name) => [name, name])),
        ...NAMED.map(named),
        moreButton,
        clear,
      ),
      more,
      ...Object.values(suggestions),
    ),
    results,
    footer,
  );
  suggest("finding", FINDINGS);
  reload();
}
