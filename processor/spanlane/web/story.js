// From a flat list of events to who did what, inside whom and beside whom. No DOM.
//
// An item is {kind: "event", event}, {kind: "routing", events}, {kind: "group", lanes} or a turn, which has items.
// A lane holds a turn and those it handed off to. A group of several lanes ran in parallel.

import { text } from "./format.js";

const CLOCK_ERROR_MS = 2;
// Deeper turns are listed at this depth, which bounds the recursion of whatever draws them.
const DEEPEST = 32;

const turnKey = (event) => `${text(event.span_id)} ${event.agent}`;
// A name is matched without its case and punctuation, as the server matches it.
const fold = (name) => text(name).toLowerCase().replace(/[^\p{L}\p{N}]/gu, "") || text(name);
const lists = (turn, other) => turn.parallelWith.includes(other.name);

function overlaps(earlier, turn) {
  const stated = lists(earlier, turn) || lists(turn, earlier);
  // A turn with no end may only have lost it, so its overlap has to be stated.
  return earlier.end === null ? stated : earlier.end - turn.start > (stated ? 0 : CLOCK_ERROR_MS);
}

class Story {
  items = [];
  turns = [];
  /** The events of its tool calls. */
  calls = [];
  /** Each agent's number, by name. */
  agents = new Map();
  #open = new Map();
  #last = new Map();
  #handoffs = new Map();
  #names = new Map();
  #ends = new Map();
  #byKey = new Map();
  #group = null;

  constructor(events) {
    this.start = events.find((event) => event.at !== null)?.at ?? 0;
    this.end = events.at(-1)?.at ?? 0;
    for (const event of events) if (event.debug_type === "agent_end") this.#ends.set(turnKey(event), event);
    for (const event of events) {
      if (event.agent && !this.agents.has(event.agent)) this.agents.set(event.agent, this.agents.size);
      if (event.debug_type === "agent_start") this.#begin(event);
      else if (event.debug_type === "agent_end") this.#finish(event);
      else this.#place(event);
    }
    this.running = this.turns.some((turn) => !turn.closing);
  }

  /** The turns that an event of this agent may belong to. */
  #candidates(name, since = Infinity) {
    const open = [...(this.#open.get(name) ?? [])];
    const covering = open.filter((turn) => turn.start <= since + CLOCK_ERROR_MS);
    const found = covering.length ? covering : open;
    // An agent that calls itself waits meanwhile.
    const callers = new Set(found.map((turn) => turn.parent));
    return found.length ? found.filter((turn) => !callers.has(turn)) : [this.#last.get(name)].filter(Boolean);
  }

  #begin(event) {
    const { parent_agent, parallel_with } = event.data;
    const closing = this.#ends.get(turnKey(event)) ?? null;
    const turn = {
      kind: "turn",
      event,
      closing,
      name: event.agent,
      start: event.at ?? this.start,
      end: closing && (closing.at ?? this.start),
      failed: closing?.data.success === false,
      parallelWith: Array.isArray(parallel_with) ? parallel_with : [],
      items: [],
    };
    const source = this.#handoffs.get(fold(turn.name))?.shift();
    const parent = source ? source.parent : parent_agent && this.#candidates(text(parent_agent)).at(-1);
    turn.parent = parent?.depth >= DEEPEST ? parent.parent : parent;
    turn.depth = turn.parent ? turn.parent.depth + 1 : 0;
    turn.lane = source?.lane ?? this.#newLane(turn.parent || this, turn);
    turn.lane.items.push(turn);
    turn.lane.last = turn;
    this.turns.push(turn);
    this.#names.set(fold(turn.name), turn.name);
    this.#byKey.set(turnKey(event), turn);
    this.#last.set(turn.name, turn);
    this.#open.set(turn.name, (this.#open.get(turn.name) ?? new Set()).add(turn));
  }

  #newLane(holder, turn) {
    let group = holder === this ? this.#group : holder.group;
    if (!group?.lanes.some((lane) => overlaps(lane.last, turn))) {
      group = { kind: "group", id: turn.event.id, lanes: [], holder };
      holder.items.push(group);
      if (holder === this) this.#group = group;
      else holder.group = group;
    }
    const lane = { id: turn.event.id, items: [], group };
    group.lanes.push(lane);
    return lane;
  }

  #finish(event) {
    const turn = this.#byKey.get(turnKey(event));
    this.#open.get(event.agent)?.delete(turn);
    if (turn) this.#last.set(turn.name, turn);
  }

  /** The turn whose lane a handoff continues. One agent, such as an orchestrator, may state it for another. */
  #source({ agent, data }, stating) {
    if (!text(data.from_agent) || fold(data.from_agent) === fold(agent)) return stating;
    const turn = this.#candidates(this.#names.get(fold(data.from_agent))).at(-1);
    if (!turn || turn.lane.last !== turn) return undefined;
    // Going back to a lane that other agents have followed would show the work out of order.
    const { group } = turn.lane;
    return group.holder.items.findLast((item) => item.kind === "group") === group ? turn : undefined;
  }

  #place(event) {
    const { data, debug_type: type } = event;
    const name = event.agent || text(data.from_agent);
    const exact = this.#byKey.get(turnKey(event));
    const began = event.at - (Number.isFinite(data.duration_ms) ? data.duration_ms : 0);
    const turns = exact ? [exact] : this.#candidates(name, began);
    const turn = turns.at(-1);
    const item = { kind: "event", event };
    const source = type === "handoff" && this.#source(event, turn);
    if (type === "tool_result") this.calls.push(event);
    if (source) {
      const target = fold(data.to_agent);
      this.#handoffs.set(target, [...(this.#handoffs.get(target) ?? []), source]);
      source.lane.items.push(item);
    } else if (type === "routing") {
      const { items } = turn ?? this;
      // One decision to start several agents reads as one message, though the first may have started already.
      const before = items.at(items.at(-1)?.kind === "group" ? -2 : -1);
      const busy = items.at(-1)?.lanes?.some(({ last }) => (last.end ?? Infinity) > event.at) ?? true;
      const first = before?.kind === "routing" && before.events[0];
      if (first && busy && data.is_parallel && first.data.is_parallel && first.agent === event.agent) {
        before.events.push(event);
      } else items.push({ kind: "routing", events: [event] });
    } else if (turns.length > 1 || (type === "data_sharing" && turn?.lane.group.lanes.length > 1)) {
      // It concerns several lanes, or nothing says which of them: it goes beneath them all.
      turn.lane.group.holder.items.push({ ...item, loose: true });
    } else (turn ?? this).items.push({ ...item, loose: !turn });
  }
}

/** The story of an EventLog's events, as it stood at `until`. */
export function tell(events, until = null) {
  return new Story(until === null ? events : events.filter((event) => event.at <= until));
}
