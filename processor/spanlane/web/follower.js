// Keeps the newest part of a live run in view, until the reader turns to another part.

const NEAR_PX = 8;

export class Follower {
  #body;
  #live = false;
  /** @type {boolean | null} It is null until either the run or the reader has settled it. */
  #following = null;
  #top = 0;
  /** @type {Set<string>} */
  #drawn = new Set();
  // Rows get their real height only once they are in view, which moves the end after a drawing.
  #sizes = new ResizeObserver(() => this.#pin());

  /** @param {HTMLElement} body The element that scrolls. */
  constructor(body) {
    this.#body = body;
    body.addEventListener("click", () => this.stop());
    body.addEventListener("scroll", () => {
      if (body.scrollTop < this.#top && !this.#atEnd()) this.stop();
      this.#top = body.scrollTop;
    });
  }

  /** @param {boolean} live Whether more is to come, even while no agent is working. */
  set live(live) {
    if (live === this.#live) return;
    this.#live = live;
    this.#pin();
  }

  stop() {
    this.#following = false;
  }

  /**
   * Draw, and then go to the start of another run, or to the end of one that is followed.
   * @param {{id: string}[]} events
   * @param {boolean} running Whether an agent is working.
   * @param {() => void} draw
   */
  around(events, running, draw) {
    const another = !events.some(({ id }) => this.#drawn.has(id));
    this.#drawn = new Set(events.map(({ id }) => id));
    if (another) this.#following = null;
    else if ((running || this.#live) && this.#atEnd()) this.#following = true;
    draw();
    if (another) this.#top = this.#body.scrollTop = 0;
    this.#pin();
    this.#sizes.disconnect();
    for (const box of [this.#body, this.#body.lastElementChild]) if (box) this.#sizes.observe(box);
  }

  #atEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#body;
    return scrollHeight - scrollTop - clientHeight < NEAR_PX;
  }

  #pin() {
    if (this.#live) this.#following ??= true;
    if (!this.#following) return;
    this.#body.scrollTop = this.#body.scrollHeight;
    this.#top = this.#body.scrollTop;
  }
}
