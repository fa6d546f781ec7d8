// <spanlane-timeline>: a row for each agent, and a bar for each of its turns.

import { arrange, el } from "./dom.js";
import { duration } from "./format.js";
import { emblem } from "./icons.js";
import { View } from "./view.js";

/** Turns share their agent's row unless they overlap. */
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

export class Timeline extends View {
  constructor() {
    super("timeline.css", el("div", { class: "timeline", role: "group", "aria-label": "Timeline" }));
  }

  draw(story) {
    // The scale is the whole run's, so that bars hold still while `until` moves.
    const length = Math.max((this.log.events.at(-1)?.at ?? 0) - story.start, 0.001);
    const now = Math.min(this.until ?? Infinity, story.start + length);
    const share = (ms) => `${(100 * Math.max(ms, 0)) / length}%`;
    const rows = rowsOf(story.turns).map((turns) => {
      const [{ name, event }] = turns;
      const number = story.agents.get(name) ?? 0;
      const row = this.kept.get(`row ${event.id}`, [name, number], () => {
        const label = el("span", { class: "label", title: name }, el("i", {}, emblem(number)), el("bdi", {}, name));
        return el("div", "row", label, el("div", "track"), el("span", "took"));
      });
      const bars = turns.map((turn) => {
        const bar = this.kept.get(`bar ${turn.event.id}`, [turn.event, turn.closing], () => this.#bar(turn));
        bar.style.setProperty("--from", share(turn.start - story.start));
        bar.style.width = share((turn.end ?? now) - turn.start);
        return bar;
      });
      arrange(row.children[1], bars);
      const ended = turns.every((turn) => turn.closing);
      const took = ended ? duration(turns.reduce((sum, turn) => sum + turn.end - turn.start, 0)) : "…";
      if (row.lastChild.textContent !== took) row.lastChild.textContent = took;
      return row;
    });
    const axis = this.kept.get("axis", [length], () =>
      el("div", "axis", el("div", {}, el("span", {}, "0"), el("span", {}, duration(length)))),
    );
    arrange(this.body, rows.length ? [...rows, axis] : []);
  }

  #bar(turn) {
    const state = turn.failed ? "failed" : turn.closing ? "done" : "running";
    const title = [turn.name, state, turn.closing && duration(turn.end - turn.start)].filter(Boolean).join(", ");
    return el("button", { class: `bar ${state}`, "data-id": turn.event.id, title, "aria-label": title });
  }
}

customElements.define("spanlane-timeline", Timeline);
