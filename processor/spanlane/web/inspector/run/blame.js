// A round's final texts, coloured by who wrote them. Selecting some names its authors.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { pathLabel } from "../diff-view.js";

const TONES = ["blue", "purple", "green", "amber"];
const HINT = "Select any text to see which handler put it there.";

const author = ({ origin, handler }) =>
  ({ entry: "Already there on entry", handler, between: `Between handlers, before ${handler}`, unknown: "Not recorded" })[origin];

/** A handler's colour within its round. */
export const tone = (round, span) =>
  TONES[round.steps.filter((step) => step.edit.changed).findIndex((step) => step.span_id === span) % TONES.length] ?? "";

/** `show` is given the span of a handler that the reader chose. */
export function blameView(round, texts, show, signal) {
  const verdict = el("div", { class: "toolbar blame-verdict muted", role: "status" }, HINT);
  const stretches = new Map();
  const name = (chosen) => {
    const each = [...new Map(chosen.map((stretch) => [author(stretch), stretch]))].map(([label, stretch]) => {
      if (stretch.origin !== "handler") return el("span", "badge", label);
      const link = el("button", { type: "button", class: `badge ${tone(round, stretch.span_id)}`, title: "Show its step" }, label);
      link.onclick = () => show(stretch.span_id);
      return link;
    });
    verdict.replaceChildren("From", ...each);
  };
  const stretchView = (stretch) => {
    const kind = stretch.origin === "handler" ? tone(round, stretch.span_id) : stretch.origin;
    const node = el("span", { class: kind, title: author(stretch), tabindex: 0 }, stretch.text);
    node.onfocus = () => name([stretch]);
    stretches.set(node, stretch);
    return node;
  };
  const textView = (text) =>
    el(
      "div",
      "diff-change",
      el("div", "diff-head", pathLabel(text.path)),
      el("pre", "diff-text", ...text.stretches.map(stretchView)),
      text.cut_characters > 0 && el("div", "diff-cut", `Cut here: ${count(text.cut_characters, "more character")} not recorded.`),
    );
  const onSelect = () => {
    const selection = getSelection();
    if (selection.isCollapsed) return;
    const range = selection.getRangeAt(0);
    // A range that only touches a stretch's edge intersects it too.
    const covers = ({ firstChild: text }) =>
      range.intersectsNode(text) &&
      !(range.startContainer === text && range.startOffset === text.length) &&
      !(range.endContainer === text && range.endOffset === 0);
    const chosen = [...stretches].filter(([node]) => covers(node)).map(([, stretch]) => stretch);
    if (chosen.length) name(chosen);
  };
  document.addEventListener("selectionchange", onSelect, { signal });
  return el("div", "blame", verdict, el("div", "diff", ...texts.map(textView)));
}
