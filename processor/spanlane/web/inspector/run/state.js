// What the parts of the run page share: the run, kept current, and the view, kept in the URL.

import { EventLog } from "../../events.js";
import { instant } from "../../format.js";
import { followRun } from "../../stream.js";
import { get } from "../api.js";

// A stream starts by sending every event, which for a bigger run is worth it only while it is running.
const MOST_SPANS_FOLLOWED = 5000;
const REDRAW_MS = 200;

/** Calls made while `task` runs become one more run after it, so that quick changes neither pile up nor starve it. */
export function inTurn(task) {
  let last = Promise.resolve();
  let waiting = false;
  const next = () => {
    waiting = false;
    return task();
  };
  return () => {
    if (!waiting) last = last.then(next, next);
    waiting = true;
    return last;
  };
}

export class RunState {
  /** Why the run is no longer followed, or "". */
  trouble = "";
  #page;
  #watchers = [];
  #seen;
  #log = new EventLog();
  #loaded = null;
  #live;
  #suggested = null;

  constructor(page, run) {
    Object.assign(this, { run, query: page.query, signal: page.signal, me: page.me });
    this.#page = page;
    this.#seen = new URLSearchParams(page.query);
    page.onQuery(() => this.#compare());
    this.#live = run.status === "running" || run.span_count <= MOST_SPANS_FOLLOWED;
    if (this.#live) this.#follow();
    let status;
    this.watch(["run"], () => {
      if (status !== (status = this.run.status)) this.#suggest();
    });
  }

  /** A route under this run, such as "/tree". */
  get(path, params, signal = this.signal) {
    return get(`runs/${this.run.id}${path}`, params, signal);
  }

  /** Every item of a paged route. */
  async all(name) {
    const items = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await this.get(`/${name}`, { cursor, limit: 10_000 });
      items.push(...page[name]);
      cursor = page.next;
    }
    return items;
  }

  /** Call `listener` now, and whenever one of these changes: a name in the URL's query, "run" or "trouble".
   * "chosen" is heard each time that the reader asks to see a step. */
  watch(names, listener) {
    this.#watchers.push({ names, listener });
    listener(names);
  }

  set(changes, options) {
    this.#page.setQuery(changes, options);
    this.#compare();
  }

  /** Show a step in the pane, and in the tree. */
  select(span, { nth, push = true } = {}) {
    this.set({ span, nth: nth || null }, { push });
    if (push) this.#tell(["chosen"]);
  }

  /** The step that the address names, or else the one that matters most. */
  get selected() {
    if (!this.query.has("span") && this.#suggested) return { span: this.#suggested.span_id, nth: this.#suggested.nth };
    return { span: this.query.get("span"), nth: Number(this.query.get("nth")) || 0 };
  }

  /** "work" for the agents and their calls, or "all" for every span. */
  get view() {
    return this.query.get("view") === "all" ? "all" : "work";
  }

  /** The replay's position in milliseconds since the run's start, or null. */
  get at() {
    const ms = Number.parseFloat(this.query.get("at"));
    return Number.isFinite(ms) ? ms : null;
  }

  /** Milliseconds from the run's start to an RFC 3339 time, to the microsecond. */
  since(time) {
    return Math.round((instant(time) - instant(this.run.started_at)) * 1000) / 1000;
  }

  /** The run's EventLog. */
  async log() {
    if (!this.#live) {
      this.#loaded ??= this.all("events").then((events) => events.forEach((event) => this.#log.push(event)));
      await this.#loaded.catch((error) => {
        this.#loaded = null;
        throw error;
      });
    }
    return this.#log;
  }

  async #suggest() {
    // The tree asks the same route, and reports a failure.
    const window = await this.get("/tree", { view: "work", limit: 1 }).catch(() => null);
    this.#suggested = window?.suggested;
    if (!this.query.has("span")) this.#tell(["span"]);
  }

  #compare() {
    const before = this.#seen;
    this.#seen = new URLSearchParams(this.query);
    this.#tell([...before.keys(), ...this.query.keys()].filter((name) => before.get(name) !== this.query.get(name)));
  }

  #tell(changed) {
    if (this.signal.aborted) return;
    for (const { names, listener } of this.#watchers) if (names.some((name) => changed.includes(name))) listener(changed);
  }

  // A browser has six connections to a host, so a tab that is out of view gives its own back.
  #follow() {
    let following, timer;
    const report = (trouble) => {
      this.trouble = trouble;
      this.#tell(["trouble"]);
    };
    const onRun = (run) => {
      if (JSON.stringify(run) === JSON.stringify(this.run)) return;
      this.run = run;
      timer ??= setTimeout(() => {
        timer = null;
        this.#tell(["run"]);
      }, REDRAW_MS);
    };
    const onState = (name, cause) => report(name === "reconnecting" ? "Reconnecting…" : (cause ?? ""));
    const adjust = () => {
      following?.abort();
      if (document.hidden) return;
      following = new AbortController();
      this.#log.reset();
      followRun(this.#log, this.run.id, { signal: AbortSignal.any([this.signal, following.signal]), onRun, onState });
    };
    document.addEventListener("visibilitychange", adjust, { signal: this.signal });
    adjust();
  }
}
