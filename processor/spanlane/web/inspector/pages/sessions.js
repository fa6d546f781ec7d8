// The list of sessions, with their totals.

import { el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { get } from "../api.js";
import { filterBar } from "../filter-bar.js";
import { intoFilter } from "../filter-links.js";
import { valueOf } from "../filter-terms.js";
import { Filters, latest, linkedRow } from "../listing.js";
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

const PARTIAL = "Each row counts only the runs that match the filter. Open a session for its full totals.";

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
  const bar = filterBar({ ...page, onChange: reload });
  const notice = el("div", { class: "muted", role: "note" }, PARTIAL);

  async function load(signal) {
    page.setQuery(intoFilter(query));
    const [filter, cursor] = [query.get("filter"), query.get("cursor")];
    bar.refresh();
    notice.hidden = !filter;
    results.replaceChildren(loading());
    footer.replaceChildren();
    try {
      const { sessions, next } = await get("sessions", { filter, cursor }, signal);
      const how = el("p", {}, "Runs form a session when their spans share a session.id or gen_ai.conversation.id.");
      const app = valueOf(filter, "app");
      const rows = sessions.flatMap((session) =>
        session.by_app.length ? session.by_app.map((part) => row(part, part.apps[0])) : [row(session, session.apps.includes(app) ? app : null)],
      );
      const body = el("tbody", {}, ...rows);
      results.replaceChildren(sessions.length ? table("rows", COLUMNS, body) : filter ? empty("No session matches") : empty("No sessions", how));
      footer.replaceChildren(el("span", "spacer", count(rows.length, "session")), filters.pager(next));
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 422) bar.showError(error);
      results.replaceChildren(error.status === 422 ? empty("The filter was not applied") : failure(error, reload));
    }
  }

  page.setTitle("Sessions");
  page.onQuery(reload);
  root.classList.add("listing");
  root.append(el("div", "filters", el("h1", {}, "Sessions"), el("div", "toolbar narrowing", bar), notice), results, footer);
  reload();
}
