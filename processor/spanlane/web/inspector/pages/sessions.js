// The list of sessions, with their totals.

import { el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { get } from "../api.js";
import { Filters, TIMES, latest, linkedRow, period } from "../listing.js";
import { UNKNOWN, badge, empty, failure, href, loading, moment, number, table, tokens, totalCost } from "../ui.js";

export const styles = ["pages/lists.css"];

const COLUMNS = [
  ["Session"],
  ["App", "app"],
  ["User", "agents"],
  ["Runs", "number short"],
  ["Time", "number short"],
  ["Tokens", "number"],
  ["Cost", "number short"],
  ["Last run", "number when"],
];

function row(session, app) {
  const link = el("a", { class: "clip", href: href(["sessions", session.id], { app }) }, session.input_summary || session.id);
  const failed = session.failed_runs && badge(`${session.failed_runs} failed`, "red");
  return linkedRow(
    {},
    el("td", {}, el("div", "headline", link, failed), el("div", "clip muted mono", session.id)),
    el("td", "app clip", session.apps.join(", ")),
    el("td", "agents clip", session.user_id || UNKNOWN),
    el("td", "number", number(session.run_count)),
    el("td", "number", duration(session.duration_ms)),
    el("td", "number", tokens(session)),
    el("td", "number", totalCost(session)),
    el("td", "number", moment(session.last_run_at)),
  );
}

export default function sessionsPage(page) {
  const { root, query } = page;
  const reload = latest(page, load);
  const filters = new Filters(page, reload);
  const [results, footer] = [el("div", "results"), el("footer", "toolbar muted")];

  async function load(signal) {
    filters.show();
    results.replaceChildren(loading());
    footer.replaceChildren();
    const [app, user_id, cursor] = ["app", "user_id", "cursor"].map((name) => query.get(name));
    try {
      const { sessions, next } = await get("sessions", { app, user_id, cursor, ...period(query) }, signal);
      const how = el("p", {}, "Runs form a session when their spans share a session.id or gen_ai.conversation.id.");
      const body = el("tbody", {}, ...sessions.map((session) => row(session, app)));
      results.replaceChildren(sessions.length ? table("rows", COLUMNS, body) : empty("No sessions", how));
      footer.replaceChildren(el("span", "spacer", count(sessions.length, "session")), filters.pager(next));
    } catch (error) {
      if (!signal.aborted) results.replaceChildren(failure(error, reload));
    }
  }

  const controls = [filters.choice("time", "Time", TIMES), filters.text("app", "App"), filters.text("user_id", "User")];
  page.setTitle("Sessions");
  page.onQuery(reload);
  root.classList.add("listing");
  root.append(el("div", "filters", el("div", "toolbar", el("h1", {}, "Sessions"), ...controls)), results, footer);
  reload();
}
