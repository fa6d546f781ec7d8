// What the timeline and the group chat have in common.

import { Keyed, styledRoot } from "./dom.js";
import { Follower } from "./follower.js";
import { tell } from "./story.js";

/**
 * Draws `log`, an EventLog, at most once a frame.
 * `until` (milliseconds since 1970, or null) hides later events, and `selected` (an event's id) highlights one.
 * Choosing an event fires `spanlane-select`, with the event as its `detail`.
 */
export class View extends HTMLElement {
  kept = new Keyed();
  #log = null;
  #until = null;
  #selected = null;
  #ready;
  #due = false;
  #reveal = false;

  constructor(sheet, body) {
    super();
    this.body = body;
    this.follower = new Follower(body);
    this.#ready = styledRoot(this, sheet, body);
    body.addEventListener("click", ({ target }) => {
      const id = target.closest("[data-id]")?.dataset.id;
      const detail = this.#log?.events.find((event) => event.id === id);
      if (!detail) return;
      this.#selected = id;
      this.#mark();
      this.dispatchEvent(new CustomEvent("spanlane-select", { detail, bubbles: true, composed: true }));
    });
  }

  get log() {
    return this.#log;
  }

  set log(log) {
    this.#log?.removeEventListener("change", this.#schedule);
    this.#log = log;
    log?.addEventListener("change", this.#schedule);
    this.#schedule();
  }

  get until() {
    return this.#until;
  }

  set until(time) {
    this.#until = time ?? null;
    this.#schedule();
  }

  get selected() {
    return this.#selected;
  }

  set selected(id) {
    this.#selected = id;
    this.#reveal = true;
    this.#schedule();
  }

  #schedule = async () => {
    if (this.#due) return;
    this.#due = true;
    await this.#ready;
    await new Promise(requestAnimationFrame);
    this.#due = false;
    if (!this.#log) return;
    const focused = this.shadowRoot.activeElement;
    const story = tell(this.#log.events, this.#until);
    this.follower.around(this.#log.events, story.running, () => this.draw(story));
    this.kept.sweep();
    // A revised event has a new element, and a moved one has lost its focus.
    if (focused && !this.shadowRoot.activeElement) this.#find(focused.dataset.id)?.focus({ preventScroll: true });
    const chosen = this.#mark();
    if (this.#reveal && chosen) {
      this.follower.stop();
      chosen.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    this.#reveal = false;
  };

  #find(id) {
    return id == null ? null : this.body.querySelector(`[data-id="${CSS.escape(id)}"]`);
  }

  #mark() {
    this.body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const chosen = this.#find(this.#selected);
    chosen?.setAttribute("aria-current", "true");
    return chosen;
  }
}
