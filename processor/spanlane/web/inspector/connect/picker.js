// The lines that connect each framework. `make snippets` copies them from docs/start/connect.md to snippets.json.

import { el } from "../../dom.js";
import { SERVER } from "../api.js";
import { button, copyButton, failure, loading } from "../ui.js";

/** @typedef {{language: string | null, text: string}} Part A block of code, or a paragraph if it has no language. */
/** @typedef {{group: string, name: string, parts: Part[]}} Sender */

const CHOICE = "spanlane.sender";
/** @type {Part[]} */
const KEY_PARTS = [
  { language: null, text: "This server needs a key. Mastra and Codex take this header as `headers`, beside `endpoint`." },
  { language: "sh", text: "export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20KEY" },
];

/** @param {Part} part */
function drawPart({ language, text }) {
  if (!language) return el("p", {}, ...text.split("`").map((piece, index) => (index % 2 ? el("code", {}, piece) : piece)));
  const script = text.replaceAll("http://localhost:4318", () => SERVER.href.slice(0, -1));
  return el("div", "script", el("pre", {}, script), copyButton(script));
}

/** @param {Sender[]} senders @param {boolean} keysOn */
function drawPicker(senders, keysOn) {
  const steps = el("div", "way");
  const tabs = senders.map((sender) => button(sender.name, () => choose(sender)));

  /** @param {Sender} sender */
  function choose(sender) {
    localStorage.setItem(CHOICE, sender.name);
    for (const tab of tabs) tab.ariaPressed = String(tab.textContent === sender.name);
    steps.replaceChildren(...[...sender.parts, ...(keysOn ? KEY_PARTS : [])].map(drawPart));
  }

  choose(senders.find(({ name }) => name === localStorage.getItem(CHOICE)) ?? senders[0]);
  return [el("div", { class: "toolbar", role: "group", "aria-label": "Framework" }, ...tabs), steps];
}

/** @param {boolean} keysOn */
export function senderPicker(keysOn) {
  const node = el("section", "card way", loading());
  async function load() {
    try {
      const reply = await fetch(new URL("snippets.json", import.meta.url));
      node.replaceChildren(el("h2", {}, "From your agent"), ...drawPicker(await reply.json(), keysOn));
    } catch (error) {
      node.replaceChildren(failure(error, load));
    }
  }
  load();
  return node;
}
