// A part of a page that loads by itself, so that a slow or failing one doesn't hold up the others.

import { el } from "../../dom.js";
import { failure, loading } from "../ui.js";

// A panel asks again after this many times as long as its answer took, so a large store is asked seldom.
const REST_FACTOR = 40;
const LEAST_REST_MS = 2000;

/** @param {AbortSignal} leaving */
export function panel(leaving) {
  /** @type {HTMLElement} */
  const node = el("div", "panel", loading());
  let current = new AbortController();

  /** @param {Node[]} children */
  function fill(children) {
    const controls = () => /** @type {HTMLElement[]} */ ([...node.querySelectorAll("a, button")]);
    const focused = controls().findIndex((control) => control === document.activeElement);
    const scrolled = node.querySelector(".sideways")?.scrollLeft;
    node.replaceChildren(...children);
    node.querySelector(".sideways")?.scrollTo({ left: scrolled });
    controls()[focused]?.focus({ preventScroll: true });
  }

  /**
   * Draws what `load` gives, and keeps it current until the next call.
   * @template T
   * @param {(signal: AbortSignal) => Promise<T>} load
   * @param {(answer: T) => Node[]} draw
   */
  async function show(load, draw) {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([current.signal, leaving]);
    // Someone who copies a snippet leaves the pointer on its button, and must still see the trace arrive.
    const inUse = () => !node.querySelector(".waiting") && node.matches(":active, :has(:focus-visible, .button:hover)");
    let drawn = "";
    node.ariaBusy = "true";
    while (!signal.aborted) {
      const began = performance.now();
      try {
        if (!drawn || !document.hidden) {
          const answer = await load(signal);
          if (signal.aborted) return;
          const text = JSON.stringify(answer);
          if (!drawn || (text !== drawn && !inUse())) {
            fill(draw(answer));
            drawn = text;
          }
        }
      } catch (error) {
        if (signal.aborted) return;
        node.ariaBusy = null;
        if (!drawn) return fill([failure(error, () => show(load, draw))]);
      }
      node.ariaBusy = null;
      const rest = Math.max(LEAST_REST_MS, REST_FACTOR * (performance.now() - began));
      await new Promise((resolve) => setTimeout(resolve, node.querySelector(".waiting") ? LEAST_REST_MS : rest));
    }
  }

  return { node, show, stop: () => current.abort() };
}
