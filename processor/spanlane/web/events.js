// One run's debug events, as they arrive and are revised.

import { instant, text } from "./format.js";

const isObject = (value) => typeof value === "object" && value !== null;

/** Fires `change`. Its events all have an `id`, an `agent`, a `data` object, and `at`, their time in milliseconds. */
export class EventLog extends EventTarget {
  #byId = new Map();
  #rank = null;
  #sorted = null;
  #latest = null;

  /** Add an event, or replace the one with its id. Whatever is no debug event is ignored. */
  push(event) {
    if (!isObject(event) || typeof event.debug_type !== "string" || (event.type ?? "debug") !== "debug") return;
    const id = text(event.id) || `unnamed:${this.#byId.size}`;
    const at = instant(event.time);
    // An event with no time stays beside the one that came before it.
    if (!Number.isNaN(at)) this.#latest = at;
    const data = isObject(event.data) ? event.data : {};
    this.#byId.set(id, { ...event, id, at: this.#latest, agent: text(event.agent), data });
    this.#changed();
  }

  retract(id) {
    this.#byId.delete(id);
    this.#changed();
  }

  /** The order of events of the same instant. */
  order(ids) {
    this.#rank = new Map(ids.map((id, place) => [id, place]));
    this.#changed();
  }

  reset() {
    this.#byId.clear();
    this.#rank = this.#latest = null;
    this.#changed();
  }

  /** In time order. An event is the same object until it is revised. */
  get events() {
    const place = (event) => this.#rank?.get(event.id) ?? Number.MAX_SAFE_INTEGER;
    return (this.#sorted ??= [...this.#byId.values()].sort((a, b) => a.at - b.at || place(a) - place(b)));
  }

  #changed() {
    this.#sorted = null;
    this.dispatchEvent(new Event("change"));
  }
}
