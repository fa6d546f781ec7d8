// What the lists of runs and of sessions share: filters and paging that live in the URL.

import { el } from "../dom.js";
import { button } from "./ui.js";

const AGES = { "15m": 15, "1h": 60, "24h": 1440, "7d": 10_080, "30d": 43_200 };

export const TIMES = Object.keys(AGES).map((age) => [age, `Last ${age}`]);

/** The `since` and `until` that a query asks for: an age in `time`, or else its own. */
export function period(query) {
  const minutes = AGES[query.get("time")];
  const since = minutes ? new Date(Date.now() - minutes * 60_000).toISOString() : query.get("since");
  return { since, until: query.get("until") };
}

/** Controls that are each tied to a name of the query. `changed` is called when the reader changes one. */
export class Filters {
  #shows = [];
  #page;
  #changed;

  constructor(page, changed) {
    [this.#page, this.#changed] = [page, changed];
  }

  set(changes) {
    this.#page.setQuery({ cursor: null, ...changes }, { push: true });
    this.#changed();
  }

  /** Make the controls agree with the query. */
  show() {
    for (const show of this.#shows) show();
  }

  #tie(name, node) {
    let shown;
    node.onchange = () => node.value.trim() !== shown && this.set({ [name]: node.value.trim() });
    // Emptying a box with × or Escape fires no change event.
    node.oninput = () => node.value || node.onchange();
    this.#shows.push(() => {
      const value = this.#page.query.get(name) ?? "";
      if (value !== shown) node.value = value;
      node.classList.toggle("set", Boolean((shown = value)));
    });
    return node;
  }

  text(name, label) {
    const attributes = { class: "field", type: "search", name, placeholder: label, "aria-label": label };
    return this.#tie(name, el("input", { ...attributes, autocomplete: "off" }));
  }

  choice(name, label, options) {
    const choices = [["", `Any ${label.toLowerCase()}`], ...options].map(([value, text]) => new Option(text, value));
    return this.#tie(name, el("select", { class: "field", "aria-label": label }, ...choices));
  }

  /** Buttons to the newest page and to the one at `next`. */
  pager(next, older = "Older", newest = "Newest") {
    return el(
      "div",
      "toolbar",
      this.#page.query.has("cursor") && button(newest, () => this.set({})),
      next && button(older, () => this.set({ cursor: next })),
    );
  }
}

/** A function that calls `load` with a signal, which aborts at the next call or on leaving the page. */
export function latest(page, load) {
  let current;
  return () => {
    current?.abort();
    current = new AbortController();
    return load(AbortSignal.any([current.signal, page.signal]));
  };
}

/** A row that follows its first link wherever it is clicked, unless that was on a control or to select text. */
export function linkedRow(attributes, ...cells) {
  const row = el("tr", attributes, ...cells);
  row.onclick = ({ target }) => {
    if (!target.closest("a, label, button") && !String(getSelection())) row.querySelector("a").click();
  };
  return row;
}
