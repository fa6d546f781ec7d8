// The one box that narrows a page to some runs. It keeps the `filter` parameter of the page's address.

import { el } from "../dom.js";
import { dateRange } from "./filter-dates.js";
import { suggestions } from "./filter-suggestions.js";
import { termAt, valueOf, withTerm } from "./filter-terms.js";

/** @typedef {import("./filter-suggestions.js").Suggestion} Suggestion */

const AGES = ["15m", "1h", "24h", "7d", "30d"];
const CUSTOM = "custom";
const DATES = "dates";
const TYPING_MS = 120;
const EXAMPLE = 'Filter or search: status:error cost>0.1 "charged twice"';

document.head.append(el("link", { rel: "stylesheet", href: new URL("filter-bar.css", import.meta.url) }));

/** @param {string} filter */
function rangeOf(filter) {
  const since = valueOf(filter, "since") ?? "";
  return valueOf(filter, "until") || (since && !AGES.includes(since)) ? CUSTOM : since;
}

/**
 * `onChange` is called when the reader changes the filter. `refresh()` makes the bar agree with the address, and
 * `showError(error)` puts the server's refusal of the filter beneath it. A further bar on a page has a `name` of its
 * own, which is the parameter that it keeps.
 * @param {{
 *   query: URLSearchParams,
 *   setQuery: (changes: Record<string, string | null>, options?: {push?: boolean}) => unknown,
 *   signal: AbortSignal,
 *   onChange: () => unknown,
 *   name?: string,
 *   label?: string,
 *   placeholder?: string,
 * }} page
 * @returns {HTMLElement & {refresh: () => void, showError: (error: Error) => void}}
 */
export function filterBar({ query, setQuery, signal, onChange, name = "filter", label = "Filter", placeholder = EXAMPLE }) {
  /** @type {HTMLInputElement} */
  const input = el("input", {
    class: "field",
    type: "search",
    role: "combobox",
    placeholder,
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-controls": `${name}-options`,
    "aria-describedby": `${name}-error`,
    "aria-expanded": "false",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const list = el("div", { id: `${name}-options`, class: "filter-options", role: "listbox", "aria-label": "Suggestions", tabindex: -1 });
  const message = el("p", { id: `${name}-error`, class: "filter-error", role: "alert" });
  const custom = el("option", { value: CUSTOM, disabled: true }, "As filtered");
  const ages = AGES.map((age) => new Option(`Last ${age}`, age));
  const range = el("select", { class: "field", "aria-label": "Time" }, new Option("Any time", ""), ...ages, custom);
  range.append(new Option("Between dates…", DATES));
  const dates = dateRange(setRange);

  /** @type {Suggestion[]} */
  let offered = [];
  let active = -1;
  let asking = new AbortController();
  /** @type {string | undefined} */
  let shown;
  const current = () => query.get(name) ?? "";

  /** @param {Error | null} error */
  function showError(error) {
    message.textContent = error?.message.replace(/^(filter|q): /, "") ?? "";
    message.hidden = !error;
    input.ariaInvalid = String(Boolean(error));
  }

  /** @param {number} index */
  function activate(index) {
    active = index;
    for (const [at, option] of [...list.children].entries()) option.ariaSelected = String(at === index);
    if (index < 0) return input.removeAttribute("aria-activedescendant");
    input.setAttribute("aria-activedescendant", list.children[index].id);
    list.children[index].scrollIntoView({ block: "nearest" });
  }

  /** @param {Suggestion[]} found */
  function offer(found) {
    offered = found;
    const options = found.map((suggestion, index) => {
      const parts = [el("span", "mono clip", suggestion.text), " ", el("span", "muted clip", suggestion.note)];
      const option = el("div", { id: `${name}-option-${index}`, role: "option" }, ...parts);
      option.onclick = () => accept(suggestion);
      return option;
    });
    list.replaceChildren(...options);
    list.hidden = !found.length;
    input.ariaExpanded = String(!list.hidden);
    activate(-1);
  }

  function close() {
    asking.abort();
    offer([]);
  }

  /** The term at the caret, and the text on either side of it. */
  function aroundCaret() {
    const { text, start, end } = termAt(input.value, input.selectionStart ?? input.value.length);
    return { text, before: input.value.slice(0, start), after: input.value.slice(end) };
  }

  async function suggest() {
    close();
    asking = new AbortController();
    const wanted = AbortSignal.any([asking.signal, signal]);
    await new Promise((done) => setTimeout(done, TYPING_MS));
    if (wanted.aborted) return;
    const { text, before, after } = aroundCaret();
    // A filter that is half typed may be refused. That is only worth saying once it is applied.
    const found = await suggestions(text, before + after, wanted).catch(() => []);
    if (!wanted.aborted) offer(found);
  }

  /** @param {Suggestion} suggestion */
  function accept({ text, whole }) {
    const { before, after } = aroundCaret();
    const head = before + text + (whole ? " " : "");
    input.value = head + (whole ? after.trimStart() : after);
    input.setSelectionRange(head.length, head.length);
    if (whole) apply();
    else suggest();
  }

  function apply() {
    close();
    const filter = input.value.trim();
    if (filter === current()) return;
    setQuery({ [name]: filter, cursor: null }, { push: true });
    refresh();
    onChange();
  }

  /** @param {string | null} since @param {string | null} until */
  function setRange(since, until) {
    input.value = withTerm(withTerm(input.value, "since", since), "until", until);
    apply();
  }

  function refresh() {
    const filter = current();
    if (filter === shown) return;
    shown = filter;
    if (input.value.trim() !== filter) input.value = filter;
    range.value = rangeOf(filter);
    dates.hidden = true;
    custom.hidden = range.value !== CUSTOM;
    close();
    showError(null);
  }

  /** @param {number} step */
  function move(step) {
    if (!offered.length) suggest();
    else if (active < 0) activate(step > 0 ? 0 : offered.length - 1);
    else activate((active + step + offered.length) % offered.length);
  }

  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") move(1);
    else if (event.key === "ArrowUp") move(-1);
    else if (event.key === "Enter" && active >= 0) accept(offered[active]);
    else if (event.key === "Enter") apply();
    else if (event.key === "Escape" && offered.length) close();
    else if (event.key === "Escape") {
      input.value = "";
      apply();
    } else return;
    event.preventDefault();
  };
  // An empty box never stands for a filter that is still on, however it was emptied.
  input.oninput = () => (input.value ? suggest() : apply());
  input.onclick = suggest;
  input.onblur = close;
  // The box keeps the focus while a suggestion is clicked.
  list.onmousedown = (/** @type {MouseEvent} */ event) => event.preventDefault();
  range.onchange = () => {
    dates.hidden = range.value !== DATES;
    if (dates.hidden) setRange(range.value, null);
  };

  /** @param {KeyboardEvent} event */
  function focusOnSlash(event) {
    if (event.key !== "/" || (event.target instanceof Element && event.target.matches(".field, textarea"))) return;
    event.preventDefault();
    input.select();
  }
  if (name === "filter") addEventListener("keydown", focusOnSlash, { signal });

  refresh();
  const bar = el("div", { class: "filter-bar", role: "search" }, el("div", "filter-box", input, list), range, dates, message);
  return Object.assign(bar, { refresh, showError });
}
