// Ask for captures, skip handlers, and see captures arrive. Each control sends a command of `spanlane debug`.

import { el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { get, send } from "../api.js";
import { placed, redraw } from "../redraw.js";
import { UNKNOWN, badge, button, empty, href, moment, table } from "../ui.js";

export const styles = ["pages/capture.css"];

const POLL_MS = 1000;
const NO_APPS = "An app appears here once it has wrapped a handler with the SDK and connected.";

const whose = (session) => (session ? `session ${session}` : "all sessions");
const notConnected = (app) => ({ app, connected: 0, rules: [], skips: [], handlers: [] });
/** What the answer to a command describes. When this changes, the answer is out of date. */
const situation = ({ app, connected, rules, skips }) => JSON.stringify([app, connected, rules.map((rule) => rule.id), skips]);
const handlersOf = (run) => href(["runs", run], { tab: "handlers" });
const listed = (columns, rows, none) => (rows.length ? table("", columns, el("tbody", {}, ...rows)) : el("p", "muted", none));

function ruleBadge({ mode, session, seconds_left: left }) {
  const what = mode === "next" ? "Next message" : left == null ? "On" : `On, ${duration(Math.ceil(left) * 1000)} left`;
  return badge(`${what} · ${whose(session)}`, "blue");
}

export default async function capturePage({ root, me, query, setQuery, signal, setTitle }) {
  setTitle("Capture");
  if (me.role !== "admin") return root.append(empty("Only an admin can capture messages"));
  const field = (label, placeholder, kind = "") => el("input", { class: `field ${kind}`, "aria-label": label, placeholder });
  const apps = el("select", { class: "field", "aria-label": "App" });
  const [session, keyword] = [field("Session", "Session id, or empty for all", "spacer"), field("Find a handler", "Find a handler")];
  const length = field("Duration", "", "short");
  [session.value, keyword.value, length.value] = [query.get("session") ?? "", query.get("q") ?? "", "10m"];
  const [connection, rules, handlerList, captureList] = [el("span", {}), el("div", "toolbar"), el("div", "handler-list"), el("div", {})];
  const [said, arrived] = [el("div", { class: "said", role: "status" }), el("div", { class: "arrived toolbar", role: "status" })];
  let state = await get("capture", {}, signal);
  let commands = 0;
  let saidOf = null;
  const seen = new Set(state.captures.map((capture) => capture.run_id));

  const drawn = new Map();
  /** Only what changed is drawn again, so that focus stays where it is. */
  function fill(node, inputs, make) {
    const key = JSON.stringify(inputs);
    if (drawn.get(node) !== key) redraw(node, make);
    drawn.set(node, key);
  }

  function say(words, refused = false) {
    saidOf = null;
    said.textContent = words;
    said.classList.toggle("refused", refused);
  }

  async function command(words) {
    try {
      const answer = await send("POST", "capture/command", { command: words, app: apps.value, session: session.value.trim() || null });
      const [after] = answer.state.apps;
      commands++;
      state = await get("capture", {}, signal);
      // A busy app may have used the rule before the server answered.
      say(words === "next" && !after.rules.length ? "" : answer.message);
      saidOf = situation(after);
      draw();
    } catch (error) {
      say(error.message, true);
    }
  }
  const control = (label, words, kind) => button(label, () => command(words), kind);

  function handlerRow(handler, skips) {
    const own = skips.filter((skip) => skip.handler === handler.id);
    const toggle = (scope, label) => {
      const on = own.some((skip) => skip.session === scope);
      const words = `${on ? "enable" : "disable"} ${handler.id}${scope ? " session" : " global"}`;
      return placed(control(`${on ? "Enable" : "Skip"} ${label}`, words), handler.id, label);
    };
    const here = session.value.trim();
    return el(
      "tr",
      {},
      el("td", {}, handler.id, ...own.flatMap((skip) => [" ", badge(`skipped for ${whose(skip.session)}`, "amber")])),
      el("td", "mono", handler.hook),
      el("td", {}, handler.category || UNKNOWN),
      el("td", "number", String(handler.priority ?? UNKNOWN)),
      el("td", {}, el("div", "toolbar", here && toggle(here, "in session"), toggle(null, "for all"))),
    );
  }

  const captureRow = (capture) =>
    el(
      "tr",
      { "aria-current": String(capture.run_id === query.get("run")) },
      el("td", "mono", placed(el("a", { href: handlersOf(capture.run_id) }, capture.run_id.slice(0, 12)), capture.run_id)),
      el("td", {}, capture.session_id ?? UNKNOWN),
      el("td", {}, !capture.has_snapshots && badge("snapshots removed")),
      el("td", "number", moment(capture.started_at)),
    );

  function draw() {
    // The first app that is shown becomes the choice, and stays it while apps come and go.
    if (!query.get("app") && state.apps.length) setQuery({ app: state.apps[0].app });
    const names = [...new Set([...state.apps.map((each) => each.app), query.get("app")])].filter(Boolean).sort();
    fill(apps, names, () => names.map((name) => new Option(name, name, false, name === query.get("app"))));
    const app = state.apps.find((each) => each.app === apps.value) ?? (apps.value && notConnected(apps.value));
    fill(root, Boolean(app), () => [app ? content : empty("No app has connected", el("p", {}, NO_APPS))]);
    if (!app) return;
    if (saidOf && saidOf !== situation(app)) say("");
    const captures = state.captures.filter((capture) => capture.app === app.app);
    const here = session.value.trim();
    enableAll.textContent = here ? "Enable all in session" : "Enable all";
    const fresh = captures.find((capture) => !seen.has(capture.run_id) && (!here || capture.session_id === here));
    // A capture's session may arrive after its first steps.
    for (const capture of state.captures) if (capture.session_id || !here) seen.add(capture.run_id);
    if (fresh) setQuery({ run: fresh.run_id });
    const chosen = captures.find((capture) => capture.run_id === query.get("run"));
    fill(arrived, chosen ?? null, () => {
      const open = chosen && el("a", { class: "button primary", href: handlersOf(chosen.run_id) }, "Show its handlers");
      return chosen ? [el("span", "spacer", "Captured ", moment(chosen.started_at)), open] : [];
    });
    fill(connection, app.connected, () => [app.connected ? badge(count(app.connected, "connection"), "green") : badge("not connected", "amber")]);
    fill(rules, app.rules, () => (app.rules.length ? app.rules.map(ruleBadge) : [el("span", "muted", "Capture is off.")]));
    const words = keyword.value.trim().toLowerCase();
    const found = app.handlers.filter((each) => [each.id, each.hook, each.category].some((part) => part?.toLowerCase().includes(words)));
    fill(handlerList, [found, app.skips, here], () => {
      const columns = [["Handler"], ["Hook"], ["Category"], ["Priority", "number"], [""]];
      return [listed(columns, found.map((handler) => handlerRow(handler, app.skips)), "No handlers found.")];
    });
    fill(captureList, [captures, query.get("run")], () => [listed([["Run"], ["Session"], [""], ["Started", "number"]], captures.map(captureRow), "None yet.")]);
  }

  const enableAll = control("Enable all", "enable-all");
  const content = el(
    "div",
    "content",
    el("div", "toolbar", el("h1", "spacer", "Capture"), connection, apps),
    el(
      "div",
      "card",
      el("div", "toolbar", session, control("Capture the next message", "next", "primary"), button("Capture for", () => command(`on ${length.value}`)), length, control("Stop", "off"), control("Status", "status")),
      rules,
    ),
    said,
    arrived,
    el("div", "toolbar", el("h2", "spacer", "Handlers"), keyword, enableAll),
    el("p", "muted", "A skip applies only to captured messages, and ends with the capture."),
    handlerList,
    el("div", "toolbar", el("h2", "spacer", "Captures"), button("Clear", () => confirm(`Remove the snapshots of ${whose(session.value.trim())} in ${apps.value}?`) && command("clear"), "danger")),
    captureList,
  );
  apps.onchange = session.oninput = keyword.oninput = () => {
    setQuery({ app: apps.value, session: session.value.trim(), q: keyword.value });
    draw();
  };
  draw();

  let failed = false;
  async function poll() {
    const before = commands;
    try {
      const now = document.hidden ? state : await get("capture", {}, signal);
      if (before === commands) state = now;
      if (failed) say("");
      failed = false;
      draw();
    } catch (error) {
      say(error.message, (failed = true));
    }
    if (!signal.aborted) setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);
}
