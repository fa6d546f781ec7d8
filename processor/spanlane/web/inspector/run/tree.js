// The call tree. The server says which rows there are, and only those in view are fetched and drawn.

import { arrange, el, Keyed } from "../../dom.js";
import { count, duration } from "../../format.js";
import { icon } from "../../icons.js";
import { queryString } from "../api.js";
import { badge, button, empty, failure, tokens, totalCost } from "../ui.js";
import { inTurn } from "./state.js";

const ROW_PX = 28;
const PAGE = 200;
const MARGIN_ROWS = 8;
const MOST_KEYS = 200;
const MOST_PAGES = 50;
const FEW_SPANS = 50;
const DEEPEST_INDENT = 16;
const KINDS = {
  agent: "Agents",
  llm: "Model calls",
  tools: "Tool calls",
  handoff: "Handoffs",
  retrieval: "Retrievals",
  embedding: "Embeddings",
  workflow: "Workflows",
  step: "Other steps",
};
// The view of the agents' work leaves most of these out.
const ONLY_IN_ALL_SPANS = ["workflow", "step"];

const remember = (keys, key) => [...keys.filter((other) => other !== key), key].slice(-MOST_KEYS);

function rowElement(row) {
  const { step, totals, repeats } = row;
  const name = repeats ? row.pattern.join(", ") : row.title || "(unnamed)";
  const failed = repeats ? totals.errors > 0 : step.status === "error";
  const label = el(
    "span",
    "label",
    el("span", "twisty", row.children > 0 && icon("chevron")),
    el("span", { class: `kind ${repeats ? "fold" : step.kind}`, title: repeats ? "repeats" : step.kind }),
    el("bdi", { class: "clip", title: name }, name),
    repeats && badge(`×${repeats.toLocaleString("en")}`, "blue"),
    ...row.spanless_tools.map((tool) => badge(tool, "blue", "The model asked for this tool, which has no span of its own")),
    row.orphan && badge("orphan", "amber", "Its parent is missing"),
    failed && badge("error", "red", step.error),
    !failed && !row.open && totals.errors > 0 && badge(`${totals.errors} failed`, "red"),
    !repeats && !failed && step.status !== "ok" && badge(step.status, step.status === "running" ? "blue" : "amber"),
    row.gist && el("bdi", { class: "gist clip muted", title: row.gist }, row.gist),
  );
  label.style.paddingLeft = `${Math.min(row.depth, DEEPEST_INDENT) * 14}px`;
  const known = (value, words) => el("span", "number", value != null && words);
  return el(
    "div",
    {
      id: `row-${row.key}`,
      class: `tree-row${row.matches ? "" : " context"}`,
      role: "treeitem",
      "aria-level": row.depth + 1,
      "aria-expanded": row.children > 0 && String(row.open),
    },
    label,
    el("span", "number", duration(repeats ? totals.end_ms - totals.start_ms : step.duration_ms)),
    known(totals.input_tokens ?? totals.output_tokens, tokens(totals)),
    known(totals.cost_usd, totalCost(totals)),
    el("span", "track", el("i", `bar ${failed ? "failed" : repeats ? "fold" : step.kind}`)),
  );
}

class Tree {
  #open = [];
  #closed = [];
  #pages = new Map();
  #asked = new Set();
  #total = 0;
  #cursor = null;
  #scrollTo = null;
  #loading = new AbortController();
  #kept = new Keyed();
  #sheet = el("div", "tree-sheet");
  #scroller = el("div", { class: "tree-rows", role: "tree", "aria-label": "Call tree", tabindex: 0 }, this.#sheet);
  #note = el("div", "tree-note");
  #count = el("span", { class: "muted", role: "status" });
  #scale = el("span", "number");
  #reveal = inTurn(() => (this.#revealing = this.#reload(true)));
  #refresh = inTurn(() => Promise.resolve(this.#revealing).then(() => this.#reload()));
  #revealing;

  constructor(state) {
    this.state = state;
    const titles = ["Time", "Tokens", "Cost"].map((title) => el("span", "number", title));
    const head = el("div", "tree-head", el("span", {}, "Step"), ...titles, this.#scale);
    this.node = el("div", "tree", this.#filters(), head, this.#note, this.#scroller);
    this.#scroller.onscroll = () => this.#draw();
    this.#scroller.onkeydown = (event) => this.#key(event);
    this.#sheet.onclick = ({ target }) => {
      const index = target.closest(".tree-row")?.index;
      const row = this.#row(index);
      if (!row) return;
      if (row.repeats || (row.children && target.closest(".twisty"))) this.#toggle(row);
      else this.#choose(index);
    };
    const resized = new ResizeObserver(() => this.#draw());
    resized.observe(this.#scroller);
    state.signal.addEventListener("abort", () => resized.disconnect());
    state.watch(["q", "only", "view", "span", "nth", "run", "at"], (changed) => this.#changed(changed));
  }

  #filters() {
    const { state } = this;
    const search = el("input", { class: "field", type: "search", placeholder: "Search steps", "aria-label": "Search steps", maxlength: 200 });
    let timer;
    search.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => state.set({ q: search.value }), 150);
    };
    state.watch(["q"], () => (search.value = state.query.get("q") ?? ""));
    const toggles = ["Errors", "Tools"].map((label) => {
      const only = label.toLowerCase();
      const toggle = button(label, () => state.set({ only: state.query.get("only") === only ? null : only }));
      state.watch(["only"], () => (toggle.ariaPressed = state.query.get("only") === only));
      return toggle;
    });
    const choices = Object.entries(KINDS).map(([only, label]) => new Option(label, only));
    const kind = el("select", { class: "field", "aria-label": "Kind of step" }, new Option("Any kind", ""), ...choices);
    kind.onchange = () => state.set({ only: kind.value || null, ...(ONLY_IN_ALL_SPANS.includes(kind.value) && { view: "all" }) });
    state.watch(["only"], () => (kind.value = Object.hasOwn(KINDS, state.query.get("only")) ? state.query.get("only") : ""));
    const all = button("All spans", () => state.set({ view: state.view === "all" ? null : "all" }));
    state.watch(["view"], () => (all.ariaPressed = state.view === "all"));
    return el("div", "toolbar", search, ...toggles, kind, all, this.#count);
  }

  #changed(names) {
    const changed = (...some) => some.some((name) => names.includes(name));
    if (changed("q", "only", "view")) {
      [this.#open, this.#closed, this.#cursor, this.#scroller.scrollTop] = [[], [], null, 0];
      this.#revealing = this.#reload(true, changed("span"));
    } else if (changed("span", "nth")) {
      const index = this.#selectedIndex();
      if (index === null || !this.#mayReveal) this.#reveal();
      else this.#moveTo(index);
    } else if (changed("run")) this.#refresh();
    else this.#draw();
  }

  /** A long run that went well opens at its top, although its last reply is chosen. */
  get #mayReveal() {
    const { query, run } = this.state;
    return query.has("span") || run.status !== "ok" || run.span_count <= FEW_SPANS;
  }

  /** Turns may share a span with each other and with a call. The row under the cursor wins, and then the call. */
  #selectedIndex() {
    const { span, nth } = this.state.selected;
    const shows = (row) => row && !row.repeats && row.step.span_id === span && row.nth === nth;
    if (this.#cursor !== null && shows(this.#row(this.#cursor))) return this.#cursor;
    const found = [];
    for (const [page, rows] of this.#pages) rows.forEach((row, n) => shows(row) && found.push(page * PAGE + n));
    return found.find((index) => this.#row(index).step.kind !== "agent") ?? found[0] ?? null;
  }

  #row(index) {
    return this.#pages.get(Math.floor(index / PAGE))?.[index % PAGE];
  }

  #fetch(more) {
    const { query, signal } = this.state;
    const fixed = Object.entries({ view: this.state.view, q: query.get("q"), only: query.get("only"), limit: PAGE, ...more });
    const params = new URLSearchParams(queryString(Object.fromEntries(fixed)));
    for (const key of this.#open) params.append("open", key);
    for (const key of this.#closed) params.append("closed", key);
    return this.state.get(`/tree?${params}`, {}, AbortSignal.any([signal, this.#loading.signal]));
  }

  /** The old rows stay until the new ones are here. With `widen`, a step that this view leaves out brings up all spans. */
  async #reload(reveal = false, widen = reveal) {
    this.#loading.abort();
    this.#loading = new AbortController();
    this.#scroller.ariaBusy = true;
    const { span, nth } = this.state.selected;
    const offset = Math.floor(this.#scroller.scrollTop / ROW_PX / PAGE) * PAGE;
    try {
      const window = await this.#fetch({ offset, ...(reveal && span && this.#mayReveal && { reveal: span, nth }) }).catch((error) => {
        if (error.status !== 404) throw error;
        return this.#fetch({ offset }); // The step pane says that there is no such step.
      });
      if (window.hidden && widen && this.state.query.has("span")) return this.state.set({ view: "all" });
      if (window.position !== null && window.path.length) {
        this.#closed = this.#closed.filter((key) => !window.path.includes(key));
        this.#open = remember(this.#open, window.path.at(-1));
      }
      this.#pages = new Map([[window.offset / PAGE, window.rows]]);
      this.#asked.clear();
      this.#total = window.total;
      this.#sheet.style.height = `${window.total * ROW_PX}px`;
      this.#count.textContent = window.matches === null ? "" : count(window.matches, this.state.query.get("only") === "tools" ? "tool call" : "step");
      this.#note.replaceChildren(...(window.total ? [] : [this.#nothing(window)]));
      this.#scroller.ariaBusy = null;
      if (window.position === null) this.#draw();
      else this.#moveTo(window.position);
    } catch (error) {
      this.#failed(error);
    }
  }

  #nothing({ matches }) {
    if (matches !== 0) return empty("No steps yet");
    return empty("No step matches", this.state.view === "work" && button("Look in all spans", () => this.state.set({ view: "all" })));
  }

  async #need(page) {
    if (this.#pages.has(page) || this.#asked.has(page) || this.#scroller.ariaBusy) return;
    this.#asked.add(page);
    try {
      const { rows } = await this.#fetch({ offset: page * PAGE });
      if (this.#pages.size >= MOST_PAGES) this.#pages.delete(this.#pages.keys().next().value);
      this.#pages.set(page, rows);
      this.#asked.delete(page);
      this.#draw();
    } catch (error) {
      this.#failed(error);
    }
  }

  #failed(error) {
    if (error.name !== "AbortError") this.#note.replaceChildren(failure(error, () => this.#reload()));
  }

  #draw() {
    const scroller = this.#scroller;
    const height = scroller.clientHeight;
    if (!height) return;
    if (this.#scrollTo !== null) {
      const top = this.#scrollTo * ROW_PX;
      if (Math.abs(top - scroller.scrollTop - height / 2) > height) scroller.scrollTop = top - height / 2;
      else scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, top), top + ROW_PX - height);
      this.#scrollTo = null;
    }
    const first = Math.max(Math.floor(scroller.scrollTop / ROW_PX) - MARGIN_ROWS, 0);
    const end = Math.min(first + Math.ceil(height / ROW_PX) + 2 * MARGIN_ROWS, this.#total);
    const nodes = [];
    const selected = this.#selectedIndex();
    for (let index = first; index < end; index++) {
      const row = this.#row(index);
      if (row) nodes.push(this.#place(row, index, index === selected));
    }
    this.#kept.sweep();
    arrange(this.#sheet, nodes);
    scroller.setAttribute("aria-activedescendant", nodes.find((node) => node.index === this.#cursor)?.id ?? "");
    this.#scale.textContent = duration(this.state.run.duration_ms);
    // Half a page ahead, so that steady scrolling never meets a gap.
    const ahead = [Math.max(first - PAGE / 2, 0), first, Math.min(end + PAGE / 2, this.#total) - 1];
    if (this.#total) for (const index of ahead) this.#need(Math.floor(index / PAGE));
  }

  #place(row, index, selected) {
    const { state } = this;
    const start = row.repeats ? row.totals.start_ms : state.since(row.step.started_at);
    const node = this.#kept.get(row.key, [row, index], () => {
      const made = Object.assign(rowElement(row), { index });
      const share = (ms) => `${(100 * ms) / (state.run.duration_ms || 1)}%`;
      const { style } = made.querySelector(".bar");
      style.setProperty("--from", share(start));
      style.width = share(row.repeats ? row.totals.end_ms - start : row.step.duration_ms);
      made.style.top = `${index * ROW_PX}px`;
      return made;
    });
    node.ariaSelected = selected;
    node.classList.toggle("cursor", index === this.#cursor);
    node.classList.toggle("future", start > (state.at ?? Infinity) + 0.002);
    return node;
  }

  #moveTo(index) {
    this.#cursor = this.#scrollTo = index;
    this.#draw();
  }

  #choose(index, push = true) {
    this.#moveTo(index);
    const row = this.#row(index);
    if (row && !row.repeats) this.state.select(row.step.span_id, { nth: row.nth, push });
  }

  #toggle({ key, open }) {
    this.#closed = open ? remember(this.#closed, key) : this.#closed.filter((other) => other !== key);
    if (!open) this.#open = remember(this.#open, key);
    this.#reload();
  }

  #key(event) {
    const at = this.#cursor ?? -1;
    const row = this.#row(at);
    const screen = Math.floor(this.#scroller.clientHeight / ROW_PX);
    const moves = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + screen, PageUp: at - screen, Home: 0, End: Infinity };
    if (event.altKey || event.metaKey || !this.#total) return;
    if (event.key in moves) this.#choose(Math.max(Math.min(moves[event.key], this.#total - 1), 0), false);
    else if (row?.children && ["Enter", row.open ? "ArrowLeft" : "ArrowRight"].includes(event.key)) this.#toggle(row);
    else if (row && event.key === "Enter") this.#choose(at);
    else if (row?.depth && event.key === "ArrowLeft") {
      let above = at;
      while (this.#row(above)?.depth >= row.depth) above--;
      if (this.#row(above)) this.#choose(above, false);
    } else return;
    event.preventDefault();
  }
}

export default (state) => new Tree(state).node;
