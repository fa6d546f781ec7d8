// <spanlane-sidebar>: the shell that puts the timeline and the group chat on the edge of any page.

import "./chat.js";
import "./timeline.js";
import { el, styledRoot } from "./dom.js";
import { EventLog } from "./events.js";
import { count, duration, text } from "./format.js";
import { icon } from "./icons.js";
import { langfuseAddress } from "./langfuse-link.js";
import { baseOf, followRun, parse } from "./stream.js";
import { tell } from "./story.js";

const COLUMN = matchMedia("(min-width: 1400px)");
const PROPERTIES = ["server", "apiKey", "runId", "events", "stream", "open"];

// As a column it takes its width from the page, whatever the page's own layout.
const room = new CSSStyleSheet();
room.replaceSync(`@media ${COLUMN.media} {
  html:has(spanlane-sidebar[open]) { margin-right: 360px !important; width: auto !important; min-width: 0 !important }
  :where(body:has(spanlane-sidebar[open])) { max-width: calc(100vw - 360px) }
}`);
document.adoptedStyleSheets.push(room);

export class Sidebar extends HTMLElement {
  static observedAttributes = ["open", "run-id", "server"];

  #log = new EventLog();
  #source = new AbortController();
  #stream = null;
  #apiKey = null;
  #due = false;
  #ready;
  #timeline = el("spanlane-timeline", {});
  #chat = el("spanlane-chat", {});
  #summary = el("p", "summary");
  #notice = el("p", { class: "notice", role: "status" });
  #empty = el("div", "empty", icon("lanes"), el("b", {}, "No events yet"), "Agents appear here as they work.");
  #tab = el("button", { class: "tab", "aria-haspopup": "dialog" }, icon("lanes"), el("span", {}, "Debug"));
  #close = el("button", { class: "close", "aria-label": "Close debug sidebar" }, icon("close"));
  #langfuse = el("a", { class: "outside", target: "_blank", rel: "noopener noreferrer", hidden: "" }, "Langfuse ↗");
  #panel = el(
    "dialog",
    { "aria-label": "Agent debug" },
    el("header", {}, el("div", {}, el("h2", {}, "Agent debug"), this.#summary), this.#langfuse, this.#close),
    this.#notice,
    this.#empty,
    this.#timeline,
    this.#chat,
  );

  constructor() {
    super();
    this.#ready = styledRoot(this, "sidebar.css", this.#tab, this.#panel);
    this.#tab.onclick = async () => {
      this.open = true;
      await this.#ready;
      this.#close.focus();
    };
    this.#close.onclick = () => this.#dismiss();
    this.#panel.oncancel = () => this.#dismiss();
    this.#panel.addEventListener("keydown", ({ key }) => key === "Escape" && this.#dismiss());
    // The mask's clicks reach the dialog itself.
    this.#panel.onclick = ({ target, offsetX, offsetY }) => {
      const { clientWidth, clientHeight } = this.#panel;
      const outside = offsetX < 0 || offsetY < 0 || offsetX > clientWidth || offsetY > clientHeight;
      if (target === this.#panel && outside) this.#dismiss();
    };
    this.#timeline.addEventListener("spanlane-select", ({ detail }) => (this.#chat.selected = detail.id));
    this.#chat.addEventListener("spanlane-select", ({ detail }) => (this.#timeline.selected = detail.id));
    this.#log.addEventListener("change", () => {
      if (!this.#due) requestAnimationFrame(() => this.#summarize());
      this.#due = true;
    });
  }

  connectedCallback() {
    // A page may set these before this module has loaded.
    for (const name of PROPERTIES.filter((name) => Object.hasOwn(this, name))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
    COLUMN.addEventListener("change", this.#show);
    this.#show();
    this.#follow();
  }

  disconnectedCallback() {
    COLUMN.removeEventListener("change", this.#show);
    this.#panel.close();
    if (this.runId) this.#source.abort();
  }

  attributeChangedCallback(name, before, now) {
    if (before === now) return;
    if (name === "open") this.#show();
    else if (name === "run-id" && !now) this.#restart();
    else this.#follow();
  }

  get open() {
    return this.hasAttribute("open");
  }

  set open(open) {
    this.toggleAttribute("open", Boolean(open));
  }

  get server() {
    return this.getAttribute("server");
  }

  set server(url) {
    this.setAttribute("server", url ?? "");
  }

  get runId() {
    return this.getAttribute("run-id");
  }

  set runId(id) {
    if (id) this.setAttribute("run-id", id);
    else this.removeAttribute("run-id");
  }

  set apiKey(key) {
    this.#apiKey = key;
    this.#follow();
  }

  get events() {
    return this.#log.events.map(({ at, ...event }) => event);
  }

  set events(events) {
    this.runId = null;
    this.#restart();
    for (const event of Array.isArray(events) ? events : []) this.#add(event);
  }

  get stream() {
    return this.#stream;
  }

  set stream(stream) {
    this.events = [];
    this.#stream = stream;
    const { signal } = this.#source;
    if (stream instanceof EventTarget) {
      for (const name of ["message", "debug"]) stream.addEventListener(name, ({ data }) => this.push(data), { signal });
    } else if (stream) this.#drain(stream, signal);
  }

  /** Add one event, as an object or as JSON. */
  push(event) {
    this.#setLive(true);
    this.#add(event);
  }

  /** Say that no more events will come, and why. Agents that were still working are shown as failed. */
  interrupt(reason) {
    const { events } = this.#log;
    for (const { event } of tell(events).turns.filter((turn) => !turn.closing)) {
      const end = { id: `interrupted:${event.id}`, debug_type: "agent_end", time: events.at(-1).time };
      this.#add({ ...event, ...end, data: { success: false } });
    }
    this.#notice.textContent = text(reason);
  }

  #setLive(live) {
    this.#timeline.follower.live = this.#chat.follower.live = live;
  }

  #add(event) {
    const item = typeof event === "string" ? parse(event) : event;
    this.#log.push(item);
    // A page that shows only its own stream may have no server to ask, unless it names one or gives a key.
    const runId = item?.type === "done" && text(item.metadata?.run_id);
    if (runId && (this.server || this.#apiKey)) this.#offerLink(runId);
  }

  async #offerLink(runId) {
    const { signal } = this.#source;
    const address = await langfuseAddress(baseOf(this.server), runId, this.#apiKey, signal);
    if (address && !signal.aborted) Object.assign(this.#langfuse, { href: address, hidden: false });
  }

  async #drain(stream, signal) {
    try {
      for await (const event of stream) {
        if (signal.aborted) return;
        this.push(event);
      }
    } catch (error) {
      if (!signal.aborted) this.interrupt(`The stream broke: ${error?.message ?? text(error)}`);
    }
  }

  #restart() {
    this.#source.abort();
    this.#source = new AbortController();
    this.#stream = this.#chat.selected = this.#timeline.selected = null;
    this.#notice.textContent = "";
    this.#langfuse.hidden = true;
    this.#setLive(false);
    this.#log.reset();
  }

  async #follow() {
    if (!this.runId || !this.isConnected) return;
    this.#restart();
    const { signal } = this.#source;
    // The id, the server and the key may be set one after another.
    await null;
    const onState = (state, cause) => {
      this.#notice.textContent = text(cause) || (state === "reconnecting" ? "Can't reach the server. Reconnecting…" : "");
    };
    let offered = false;
    const onRun = (run) => {
      this.#setLive(run?.status === "running");
      if (!offered) this.#offerLink(this.runId);
      offered = true;
    };
    await followRun(this.#log, this.runId, { server: this.server, apiKey: this.#apiKey, signal, onState, onRun });
  }

  async #dismiss() {
    this.open = false;
    await this.#ready;
    this.#tab.focus();
  }

  #show = async () => {
    await this.#ready;
    const panel = this.#panel;
    const open = this.open && this.isConnected;
    if (panel.open && (!open || panel.matches(":modal") === COLUMN.matches)) panel.close();
    // Unlike show(), the attribute leaves the focus in the page.
    if (open && COLUMN.matches) panel.open = true;
    else if (open && !panel.open) panel.showModal();
    // Nothing is drawn while nobody can see it.
    this.#timeline.log = this.#chat.log = open ? this.#log : null;
  };

  #summarize() {
    this.#due = false;
    const { events } = this.#log;
    const of = (type) => events.filter((event) => event.debug_type === type);
    const [agents, errors] = [new Set(of("agent_start").map((event) => event.agent)).size, of("error").length];
    const timed = events.filter((event) => event.at !== null);
    const facts = [
      count(agents, "agent"),
      count(of("tool_result").length, "tool call"),
      errors && count(errors, "error"),
      duration(timed.at(-1)?.at - timed[0]?.at),
    ];
    this.#summary.textContent = events.length ? facts.filter(Boolean).join(" · ") : "";
    this.#empty.hidden = events.length > 0;
  }
}

customElements.define("spanlane-sidebar", Sidebar);
