// The list of runs: filtered, searched and paged, and live on its newest page.

import { Keyed, arrange, el } from "../../dom.js";
import { count } from "../../format.js";
import { subscribe } from "../../stream.js";
import { get, url } from "../api.js";
import { arrivalNotice } from "../connect/arrival.js";
import { filterBar } from "../filter-bar.js";
import { SCORE_PARAMETERS, intoFilter } from "../filter-links.js";
import { phraseApart, plainKey, plainSort, searches } from "../filter-terms.js";
import { findingBadges } from "../findings.js";
import { firstTrace } from "../first-trace.js";
import { rememberPlace, restorePlace } from "../list-place.js";
import { Filters, latest, linkedRow } from "../listing.js";
import { onlyOthers } from "../only-others.js";
import { badge, button, empty, failure, href, loading, moment } from "../ui.js";
import { NEWEST_FIRST, OPTIONAL, classOf, columns, heading, sortOptions, sortedField } from "./run-columns.js";

export const styles = ["pages/lists.css"];

const PARAMETERS = ["filter", "traces", ...SCORE_PARAMETERS];
const TRACES = { other: "Traces with no AI step", all: "All traces" };
const MAX_SCORE_COLUMNS = 3;
const REFRESH_MS = 700;
// The stream is silent about a run that is erased or stops matching.
const QUIET_REFRESH_MS = 15_000;
// It is also silent about traces with no AI step, which someone who waits for a first run must hear of soon.
const EMPTY_REFRESH_MS = 2000;

function snippet(run, match) {
  const link = { class: "snippet", href: href(["runs", run.id], { span: match.span_id, find: match.text }) };
  return el("a", link, badge(match.name || "log"), match.before, el("mark", {}, match.text), match.after);
}

function row(run, match, cells, onPick) {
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
  return linkedRow(
    { "data-run": run.id },
    el("td", "pick", el("label", {}, box)),
    el("td", {}, headline, match ? snippet(run, match) : outcome),
    ...cells,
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
  const head = el("tr", {});
  const headings = new Keyed();
  const list = el("table", "table rows", el("thead", {}, head), body);
  const bar = filterBar({ ...page, onChange: reload });

  const sort = () => plainSort(query.get("sort") ?? NEWEST_FIRST);
  const sortBy = (wanted) => filters.set({ sort: wanted === NEWEST_FIRST ? null : wanted });
  const order = el("select", { class: "field order", "aria-label": "Sort" });
  order.onchange = () => sortBy(order.value);

  const chosen = () => (query.get("show") ?? localStorage.getItem("spanlane.columns") ?? "").split(",");
  const choosers = OPTIONAL.map((name) => {
    const chooser = button(name[0].toUpperCase() + name.slice(1), () => {
      const show = OPTIONAL.filter((each) => chosen().includes(each) !== (each === name)).join(",");
      localStorage.setItem("spanlane.columns", show);
      page.setQuery({ show });
      reload();
    });
    return Object.assign(chooser, { value: name, title: `Show each run's ${name}` });
  });

  function shownColumns(runs) {
    const sorted = /^score\.(.+)/s.exec(plainKey(sortedField(sort())))?.slice(1) ?? [];
    const seen = chosen().includes("score") ? runs.flatMap((run) => Object.keys(run.scores ?? {})).sort() : [];
    return columns(chosen(), [...new Set([...sorted, ...seen])].slice(0, MAX_SCORE_COLUMNS).sort(), sort());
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

  const narrowing = () => [...PARAMETERS, "cursor"].filter((name) => query.has(name));
  const clear = button("Clear", () => filters.set(Object.fromEntries(narrowing().map((name) => [name, null]))));
  const live = button("Live", () => filters.set({ paused: query.has("paused") ? null : 1 }), "live");
  const conditions = el("div", "toolbar");
  function condition(name) {
    const label = name === "traces" ? (TRACES[query.get(name)] ?? "AI runs") : `${name.replace("_", " ")}: ${query.get(name)}`;
    return Object.assign(button(`${label} ×`, () => filters.set({ [name]: null }), "set"), { ariaLabel: `Remove ${label}` });
  }
  const arrival = arrivalNotice(page.signal);
  let ways;
  const howTo = () => (ways ??= firstTrace(page.me));

  const showOthers = () => button("Show them", () => filters.set({ traces: "other" }));
  const asId = () =>
    /^[0-9a-f]{6,32}$/i.test(query.get("filter")) &&
    button("Look for a run with this id", () => filters.set({ filter: `id:${query.get("filter").toLowerCase()}` }));

  function draw({ runs, next, total, matches = {}, searched, left_out: leftOut }) {
    const shownNow = shownColumns(runs);
    const layout = JSON.stringify([shownNow, sort()]);
    const fixed = headings.get("fixed", [], () => [el("th", { class: "pick", scope: "col" }), el("th", { scope: "col" }, "Run")]);
    arrange(head, [...fixed, ...headings.get("columns", [layout], () => shownNow.map((column) => heading(column, sort(), sortBy)))]);
    arrange(order, headings.get("order", [layout], () => sortOptions(shownNow, sort())));
    order.value = sort();
    headings.sweep();
    const cells = (run) => shownNow.map((column) => el("td", classOf(column, sort()), column.cell(run, run.scores ?? {})));
    const rowOf = (run) =>
      rows.get(run.id, [layout, JSON.stringify([run, matches[run.id]])], () => row(run, matches[run.id], cells(run), toggle));
    arrange(body, runs.map(rowOf));
    rows.sweep();
    setPicked(picked());
    if (!narrowing().length) arrival.update(total);
    const nothing = () => (narrowing().length ? empty(searched?.timed_out ? "No match so far" : "No run matches", asId()) : howTo());
    const explained = !runs.length && leftOut && !narrowing().length;
    arrange(results, [arrival.node, runs.length ? list : explained ? onlyOthers(leftOut, showOthers()) : nothing()]);
    const byAge = sort() === NEWEST_FIRST;
    const pager = filters.pager(next, searched?.timed_out ? "Keep searching" : byAge ? "Older" : "Next page", byAge ? "Newest" : "First page");
    const part = total > runs.length ? `${runs.length} of ` : "";
    const counted = total != null && part + count(total, query.has("traces") ? "trace" : "run");
    const shown = el("span", {}, counted, counted && searched && " · ", searched && progress(searched));
    const others = leftOut && !explained ? [` · ${count(leftOut, "trace")} with no AI step left out `, showOthers()] : [];
    footer.replaceChildren(el("span", "spacer", shown, ...others), pager);
  }

  function load(signal) {
    page.setQuery(intoFilter(query));
    const wanted = () => Object.fromEntries(PARAMETERS.map((name) => [name, query.get(name)]));
    const searching = searches(query.get("filter"));
    // A search by `q` answers within a time limit and can be carried on, but only from the newest run backwards.
    const search = query.has("sort") ? {} : phraseApart(query.get("filter"));
    const following = !searching && !query.has("cursor") && !query.has("paused");
    const sortedFromHeading = head.contains(document.activeElement);
    bar.refresh();
    order.replaceChildren(...sortOptions(shownColumns([]), sort()));
    conditions.replaceChildren(...["traces", ...SCORE_PARAMETERS].filter((name) => query.has(name)).map(condition));
    conditions.hidden = !conditions.children.length;
    for (const chooser of choosers) chooser.ariaPressed = chosen().includes(chooser.value);
    setPicked(picked());
    clear.hidden = !narrowing().length;
    live.disabled = searching || query.has("cursor");
    live.ariaPressed = following;
    live.textContent = "Live";
    results.replaceChildren(loading(searching ? "Searching…" : undefined));
    footer.replaceChildren();

    // The stream only says when to ask again, so the server alone decides what the page holds.
    let busy, stale, drawn, refused;
    async function refresh() {
      stale = true;
      if (busy) return;
      for (busy = true; stale && !refused && !signal.aborted; await new Promise((done) => setTimeout(done, REFRESH_MS))) {
        stale = false;
        try {
          const found = await get("runs", { ...wanted(), ...search, sort: query.get("sort"), cursor: query.get("cursor") }, signal);
          const first = !drawn;
          if (signal.aborted || drawn === (drawn = JSON.stringify(found))) continue;
          draw(found);
          if (first && sortedFromHeading) head.querySelector(".sorted button")?.focus();
          else if (first) restorePlace(results);
        } catch (error) {
          if (signal.aborted || drawn) continue;
          refused = error.status === 422;
          const ofFilter = refused && /^(filter|q):/.test(error.message);
          if (ofFilter) bar.showError(error);
          results.replaceChildren(ofFilter ? empty("The filter was not applied") : failure(error, reload));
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

  page.setTitle("Runs");
  page.onQuery(reload);
  results.addEventListener("click", (event) => event.target.closest("a") && rememberPlace(results, event));
  compare.addEventListener("click", (event) => rememberPlace(results, event), { capture: true });
  root.classList.add("listing");
  root.append(
    el(
      "div",
      "filters",
      el(
        "div",
        "toolbar",
        el("h1", {}, "Runs"),
        el("span", "spacer"),
        unpick,
        compare,
        el("div", { class: "toolbar choosers", role: "group", "aria-label": "Columns" }, el("span", "muted", "Show"), ...choosers),
        order,
        live,
      ),
      el("div", "toolbar narrowing", bar, clear),
      conditions,
    ),
    results,
    footer,
  );
  reload();
}
