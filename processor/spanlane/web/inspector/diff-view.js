// Draws the server's diffs: the pieces of a text, and the changes to a structure.

import { el } from "../dom.js";
import { count, text } from "../format.js";
import { recorded } from "../recorded-json.js";
import { badge, button } from "./ui.js";
import { inWholeWords } from "./whole-words.js";

const CONTEXT = 160;
const LONG = 2000;
const AT_ONCE = 50;
const TAGS = { added: "ins", removed: "del" };
const OPS = { added: ["added", "green"], removed: ["removed", "red"], replaced: ["edited", "amber"] };
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const graphemes = new Intl.Segmenter();

document.head.append(el("link", { rel: "stylesheet", href: new URL("diff-view.css", import.meta.url) }));

/** The text, with all but about `head` and `tail` characters behind a button. No word is cut, unless it is very long. */
function folded(whole, head, tail) {
  if (whole.length < head + tail + CONTEXT) return [whole];
  const segments = segmenter.segment(whole);
  const [from, to] = [head, whole.length - tail].map((at) => {
    const start = segments.containing(at)?.index ?? whole.length;
    return at - start < CONTEXT ? start : graphemes.segment(whole).containing(at).index;
  });
  const more = el("button", { type: "button", class: "diff-fold" }, `${count(to - from, "more character")}`);
  more.onclick = () => more.replaceWith(whole.slice(from, to));
  return [whole.slice(0, from), more, whole.slice(to)];
}

/** From pieces: {op: "same" | "removed" | "added", text}. */
export function textDiff(given) {
  const pieces = inWholeWords(given);
  const node = el("pre", "diff-text");
  pieces.forEach((piece, n) => {
    if (piece.op !== "same") node.append(el(TAGS[piece.op], {}, ...folded(piece.text, LONG, 0)));
    else node.append(...folded(piece.text, n ? CONTEXT : 0, n < pieces.length - 1 ? CONTEXT : 0));
  });
  return node;
}

function partText(part) {
  if (part?.type === "tool_call") return `${text(part.name)}(${text(part.arguments)})`;
  if (part?.type === "tool_call_response") return text(recorded(part, "response"));
  if (part?.type === "blob") return `[${text(part.mime_type ?? part.modality ?? "media")}]`;
  return text(part?.content ?? part);
}

const isMessage = (value) => typeof value?.role === "string" && Array.isArray(value.parts);

function valueText(value) {
  if (isMessage(value)) return value.parts.map(partText).join("\n");
  if (Array.isArray(value) && value.length && value.every(isMessage)) {
    return value.map((message) => `${message.role}: ${valueText(message)}`).join("\n");
  }
  return value === null || value === "" ? JSON.stringify(value) : text(value, 2);
}

/** A path as people count: "messages › #2 › content". */
export const pathLabel = (path) => path.map((step) => (typeof step === "number" ? `#${step + 1}` : step)).join(" › ");

const cutNote = (before, after) =>
  `Only the start was recorded, and the rest may differ. Whole: ${before.toLocaleString("en")} → ${count(after, "character")}.`;

function changeView(change, label) {
  const sides = [["removed", recorded(change, "before")], ["added", recorded(change, "after")]].filter(([, value]) => value !== undefined);
  const message = sides.map(([, value]) => value).find(isMessage);
  return el(
    "div",
    `diff-change ${change.op}`,
    el("div", "diff-head", badge(...OPS[change.op]), el("span", "clip", label(change.path)), message && badge(message.role)),
    textDiff(change.pieces ?? sides.map(([op, value]) => ({ op, text: valueText(value) }))),
    change.cut && el("div", "diff-cut", cutNote(...change.cut)),
  );
}

/** From changes: {path, op, before, after, pieces, cut}. `label` names a path. */
export default function diffView(changes, label = pathLabel) {
  const node = el("div", "diff");
  const show = (from) => {
    node.append(...changes.slice(from, from + AT_ONCE).map((change) => changeView(change, label)));
    const left = changes.length - from - AT_ONCE;
    if (left <= 0) return;
    const more = button(`Show more (${count(left, "change")} left)`, () => (more.remove(), show(from + AT_ONCE)));
    node.append(more);
  };
  show(0);
  return node;
}
