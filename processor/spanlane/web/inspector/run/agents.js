// The timeline and the group chat, a window of events at a time.

import "../../chat.js";
import { el } from "../../dom.js";
import { EventLog } from "../../events.js";
import { instant } from "../../format.js";
import "../../timeline.js";
import { button, empty } from "../ui.js";

const WINDOW = 500;

/** Events first to end, with the starts and ends of the turns that reach into them. */
function windowOf(events, first, end) {
  const turns = new Map();
  events.forEach((event, place) => {
    if (event.debug_type !== "agent_start" && event.debug_type !== "agent_end") return;
    const key = `${event.span_id} ${event.agent}`;
    turns.set(key, { ...turns.get(key), [event.debug_type]: place });
  });
  const reaching = [...turns.values()].filter((turn) => turn.agent_start < end && (turn.agent_end ?? Infinity) >= first);
  const edges = new Set(reaching.slice(0, WINDOW).flatMap(Object.values));
  return events.filter((_, place) => (first <= place && place < end) || edges.has(place));
}

export default async function (state) {
  const log = await state.log();
  const views = [el("spanlane-timeline", {}), el("spanlane-chat", {})];
  const range = el("span", "muted");
  const turn = (by) => () => {
    state.set({ events: drawn.first / WINDOW + by + 1 });
    draw(["events"]);
  };
  const [earlier, later] = [button("Earlier", turn(-1)), button("Later", turn(1))];
  const pager = el("div", "toolbar", earlier, later, range);
  const nothing = empty("No agent events", el("p", {}, "The tree shows every span of this run."));
  const node = el("div", "run-agents", pager, nothing, ...views);
  let page, drawn, due;

  const draw = (changed = []) => {
    const { events } = log;
    const { span } = state.selected;
    const until = state.at === null ? null : instant(state.run.started_at) + state.at + 0.002;
    const chosen = events.findIndex((event) => event.span_id === span);
    const wanted = Number(state.query.get("events")) - 1;
    if (changed.includes("events") && wanted >= 0) page = Math.floor(wanted);
    else if (until !== null && changed.includes("at")) page = Math.floor(events.findLastIndex((e) => e.at <= until) / WINDOW);
    else if (chosen >= 0 && (page === undefined || changed.includes("span"))) page = Math.floor(chosen / WINDOW);
    const last = Math.max(Math.ceil(events.length / WINDOW) - 1, 0);
    const first = Math.min(Math.max(page ?? 0, 0), last) * WINDOW;
    const end = Math.min(first + WINDOW, events.length);
    [pager.hidden, nothing.hidden, earlier.disabled, later.disabled] = [!last, end > 0, !first, end === events.length];
    range.textContent = `Events ${(first + 1).toLocaleString("en")} to ${end.toLocaleString("en")} of ${events.length.toLocaleString("en")}`;
    if (drawn?.events !== events || drawn.first !== first) {
      drawn = { events, first };
      const part = last ? new EventLog() : log;
      if (last) for (const event of windowOf(events, first, end)) part.push(event);
      for (const view of views) view.log = part;
    }
    for (const view of views) {
      view.until = until;
      const marked = events.find((event) => event.id === view.selected);
      if ((marked?.span_id ?? null) !== span) view.selected = events[chosen]?.id ?? null;
    }
  };
  const soon = () =>
    (due ??= requestAnimationFrame(() => {
      due = null;
      draw();
    }));
  log.addEventListener("change", soon, { signal: state.signal });
  node.addEventListener("spanlane-select", ({ detail }) => state.select(detail.span_id));
  state.watch(["span", "at", "events"], draw);
  return node;
}
