// One session, read as a conversation: each run is a question and its answer.

import { el } from "../../dom.js";
import { count, duration } from "../../format.js";
import { get } from "../api.js";
import { findingBadges } from "../findings.js";
import { readOn } from "../read-on.js";
import { turnLinks } from "../turn-link.js";
import { href, moment, number, stats, status, tokens, totalCost } from "../ui.js";

export const styles = ["pages/session.css"];

function turn(run, [langfuse, notice]) {
  const figures = [duration(run.duration_ms), count(run.tool_calls, "tool call"), `${tokens(run)} tokens`];
  return el(
    "li",
    "turn",
    el("div", "when muted", moment(run.started_at)),
    el("div", run.input_summary ? "asked" : "asked muted", run.input_summary ? readOn(run.id, run.input_summary, false) : "No input was recorded."),
    el(
      "div",
      "answered card",
      el("div", "clip muted", run.agents.join(", ") || run.name),
      run.output_summary && el("p", {}, readOn(run.id, run.output_summary, true)),
      run.error && el("p", "failed", run.error),
      el(
        "div",
        "toolbar muted",
        status(run.status),
        ...findingBadges(run.findings),
        el("span", "spacer", `${figures.join(" · ")} · `, totalCost(run)),
        langfuse,
        el("a", { href: href(["runs", run.id]) }, "Open run"),
      ),
      notice,
    ),
  );
}

function conversations(id, parts) {
  const choice = (part) =>
    el(
      "li",
      "turn card",
      el("a", { class: "clip", href: href(["sessions", id], { app: part.apps[0] }) }, part.input_summary || id),
      stats([
        ["App", part.apps[0]],
        ["User", part.user_id],
        ["Runs", number(part.run_count)],
        ["Cost", totalCost(part)],
        ["Last run", moment(part.last_run_at)],
      ]),
    );
  return el(
    "div",
    "content",
    el("h1", "clip", "Session ", el("span", "muted", id)),
    el("p", "muted", `${parts.length} apps use this id, for different users. Choose a conversation.`),
    el("ul", "turns", ...parts.map(choice)),
  );
}

export default async function sessionPage({ root, me, params: { id }, query, signal, setTitle }) {
  const [app, cursor] = [query.get("app"), query.get("cursor")];
  const session = await get(`sessions/${encodeURIComponent(id)}`, { app, cursor }, signal);
  const link = (label, to) => el("a", { class: "button", href: to }, label);
  const linkOf = turnLinks(me, signal);
  setTitle(`Session ${id}`);
  if (session.by_app.length) return void root.append(conversations(id, session.by_app));
  root.append(
    el(
      "div",
      "content",
      el(
        "div",
        "toolbar",
        el("h1", "spacer clip", "Session ", el("span", "muted", id)),
        link("List its runs", href(["runs"], { session_id: id, app })),
      ),
      el(
        "div",
        "card totals",
        stats([
          ["App", session.apps.join(", ")],
          ["User", session.user_id],
          ["Runs", number(session.run_count)],
          ["Failed", number(session.failed_runs)],
          ["Time", duration(session.duration_ms)],
          ["Model calls", number(session.llm_calls)],
          ["Tool calls", number(session.tool_calls)],
          ["Tokens", tokens(session)],
          ["Cached", number(session.cached_input_tokens)],
          ["Cost", totalCost(session, true)],
        ]),
      ),
      session.next && el("div", "when", link("Earlier runs", href(["sessions", id], { app, cursor: session.next }))),
      el("ol", "turns", ...session.runs.toReversed().map((run) => turn(run, linkOf(run.id)))),
      cursor && el("div", "when", link("Latest runs", href(["sessions", id], { app }))),
    ),
  );
}
