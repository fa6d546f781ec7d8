// <spanlane-timeline>: a row for each agent, and a bar for each of its turns. Its tools have rows beneath.

import { arrange, el } from "./dom.js";
import { duration, text } from "./format.js";
import { emblem, icon } from "./icons.js";
import { View } from "./view.js";

/** Turns share their agent's row, and calls their tool's, unless they overlap. */
function rowsOf(turns) {
  const byName = new Map();
  for (const turn of turns) {
    if (!byName.has(turn.name)) byName.set(turn.name, []);
    const rows = byName.get(turn.name);
    const free = rows.find((row) => (row.at(-1).end ?? Infinity) <= turn.start);
    if (free) free.push(turn);
    else rows.push([turn]);
  }
  return [...byName.values()].flat();
}

/** A tool call's event comes at its end. One of unknown length is a moment. */
function callOf(event) {
  const { tool, duration_ms: ms, success } = event.data;
  const took = Number.isFinite(ms) && ms >= 0 ? ms : null;
  return { event, name: text(tool) || "tool", start: event.at - took, end: event.at, took, failed: success === false };
}

export class Timeline extends View {
  constructor() {
    super("timeline.css", el("div", { class: "timeline", role: "group", "aria-label": "Timeline" }));
  }

  draw(story) {
    // The scale is the whole run's, so that bars hold still while `until` moves.
    const timed = (event) => event.debug_type === "tool_result" && event.at !== null;
    const starts = this.log.events.filter(timed).map((event) => callOf(event).start);
    const first = this.log.events.find((event) => event.at !== null)?.at ?? 0;
    const start = starts.reduce((a, b) => Math.min(a, b), first);
    const length = Math.max((this.log.events.at(-1)?.at ?? 0) - start, 0.001);
    const now = Math.min(this.until ?? Infinity, start + length);
    const share = (ms) => `${(100 * Math.max(ms, 0)) / length}%`;
    const calls = Map.groupBy(story.calls.filter(timed).map(callOf), (call) => call.event.agent);
    const toolRows = (agent) => {
      const inOrder = (calls.get(agent) ?? []).sort((a, b) => a.start - b.start);
      calls.delete(agent);
      return rowsOf(inOrder).map((some) => this.#toolRow(some, start, share));
    };
    const rows = rowsOf(story.turns).flatMap((turns, place, all) => {
      const [{ name, event }] = turns;
      const number = story.agents.get(name) ?? 0;
      const row = this.kept.get(`row ${event.id}`, [name, number], () => {
        const label = el("span", { class: "label", title: name }, el("i", {}, emblem(number)), el("bdi", {}, name));
        return el("div", "row", label, el("div", "track"), el("span", "took"));
      });
      const bars = turns.map((turn) => {
        const bar = this.kept.get(`bar ${turn.event.id}`, [turn.event, turn.closing], () => this.#bar(turn));
        bar.style.setProperty("--from", share(turn.start - start));
        bar.style.width = share((turn.end ?? now) - turn.start);
        return bar;
      });
      arrange(row.children[1], bars);
      const ended = turns.every((turn) => turn.closing);
      const took = ended ? duration(turns.reduce((sum, turn) => sum + turn.end - turn.start, 0)) : "…";
      if (row.lastChild.textContent !== took) row.lastChild.textContent = took;
      return all[place + 1]?.[0].name === name ? row : [row, ...toolRows(name)];
    });
    // Tools that were called outside any agent's turn come first, so that they seem no agent's.
    const unowned = [...calls.keys()].flatMap(toolRows);
    const axis = this.kept.get("axis", [length], () =>
      el("div", "axis", el("div", {}, el("span", {}, "0"), el("span", {}, duration(length)))),
    );
    arrange(this.body, rows.length || unowned.length ? [...unowned, ...rows, axis] : []);
  }

  #toolRow(calls, start, share) {
    const [{ name, event }] = calls;
    const row = this.kept.get(`calls ${event.id}`, [name], () => {
      const label = el("span", { class: "label", title: name }, el("i", {}, icon("tool")), el("bdi", {}, name));
      return el("div", "calls", label, el("div", "track"), el("span", "took"));
    });
    const bars = calls.map((call) => {
      const bar = this.kept.get(`call ${call.event.id}`, [call.event], () => {
        const title = [name, call.failed && "failed", duration(call.took)].filter(Boolean).join(", ");
        // The keyboard reaches each call in the chat.
        const named = { "data-id": call.event.id, title, "aria-label": title, tabindex: -1 };
        return el("button", { class: call.failed ? "call failed" : "call", ...named });
      });
      bar.style.setProperty("--from", share(call.start - start));
      bar.style.width = share(call.took);
      return bar;
    });
    arrange(row.children[1], bars);
    const took = calls.some((call) => call.took !== null) ? duration(calls.reduce((sum, call) => sum + call.took, 0)) : "";
    if (row.lastChild.textContent !== took) row.lastChild.textContent = took;
    return row;
  }

  #bar(turn) {
    const state = turn.failed ? "failed" : turn.closing ? "done" : "running";
    const title = [turn.name, state, turn.closing && duration(turn.end - turn.start)].filter(Boolean).join(", ");
    return el("button", { class: `bar ${state}`, "data-id": turn.event.id, title, "aria-label": title });
  }
}

customElements.define("spanlane-timeline", Timeline);
