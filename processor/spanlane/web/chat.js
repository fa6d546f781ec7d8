// <spanlane-chat>: a run as a group chat, with swim lanes for parallel agents.

import { arrange, el } from "./dom.js";
import { closing, message, opening, routing } from "./messages.js";
import { View } from "./view.js";

// Beyond this there would be no width left.
const DEEPEST_INDENT = 6;

export class Chat extends View {
  #story = null;

  constructor() {
    super("chat.css", el("div", { class: "chat", role: "group", "aria-label": "Group chat", tabindex: 0 }));
    // Opening a call widens its lane, which may then reach past the edge.
    this.body.addEventListener("click", ({ target }) => {
      const details = target.closest(".parallel summary")?.parentElement;
      requestAnimationFrame(() => details?.scrollIntoView({ block: "nearest", inline: "nearest" }));
    });
  }

  draw(story) {
    this.#story = story;
    arrange(this.body, this.#items(story.items));
  }

  #items(items) {
    return items.map((item) => {
      if (item.kind === "group") return this.#group(item);
      if (item.kind === "turn") return this.#turn(item);
      const { event, events, loose } = item;
      if (events) return this.kept.get(`routing ${events[0].id}`, events, () => routing(events));
      return this.kept.get(`event ${event.id}`, [event, loose], (replaced) => message(event, loose, replaced));
    });
  }

  #box(kind, id, children) {
    const box = this.kept.get(`${kind} ${id}`, [], () => el("div", kind));
    arrange(box, children);
    return box;
  }

  // A lone agent has a lane too, so that nothing is rebuilt when a second one joins it.
  #group({ id, lanes, holder }) {
    const columns = lanes.map((lane) => this.#box("lane", lane.id, this.#items(lane.items)));
    const parallel = lanes.length > 1;
    const caption = () => el("div", "caption", `${lanes.length} in parallel`);
    const heading = parallel ? [this.kept.get(`caption ${id}`, [lanes.length], caption)] : [];
    const group = this.#box("group", id, [...heading, this.#box("lanes", id, columns)]);
    group.classList.toggle("parallel", parallel);
    group.classList.toggle("nested", !parallel && holder.depth < DEEPEST_INDENT);
    return group;
  }

  #turn(turn) {
    const { id } = turn.event;
    const number = this.#story.agents.get(turn.name) ?? 0;
    return this.#box("turn", id, [
      this.kept.get(`opening ${id}`, [turn.event, number], () => opening(turn, number)),
      ...this.#items(turn.items),
      this.kept.get(`closing ${id}`, [turn.event, turn.closing], () => closing(turn)),
    ]);
  }
}

customElements.define("spanlane-chat", Chat);
