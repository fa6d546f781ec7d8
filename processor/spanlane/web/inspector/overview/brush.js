// Choosing a stretch of a chart's bars: by dragging, or with Shift and the arrow keys.

import { percent, svg } from "./svg.js";

const LEAST_DRAG_PX = 6;

/**
 * The chart is one tab stop, and the arrow keys move among its bars.
 * @param {SVGElement} chart
 * @param {(SVGElement | null)[]} bars One for each equal slot of its width, and null where there is no link.
 * @param {(first: number, last: number) => void} onChoose
 */
export function brush(chart, bars, onChoose) {
  const shade = svg("rect", { class: "chosen", height: "100%", width: 0 });
  const links = bars.filter((bar) => bar !== null);
  /** @type {[number, number] | null} */
  let chosen = null;
  /** @type {number | null} */
  let pressedAt = null;

  /** @param {[number, number] | null} ends */
  function choose(ends) {
    chosen = ends;
    shade.setAttribute("x", percent(ends ? Math.min(...ends) / bars.length : 0));
    shade.setAttribute("width", percent(ends ? (Math.abs(ends[1] - ends[0]) + 1) / bars.length : 0));
  }

  function finish() {
    if (chosen) onChoose(Math.min(...chosen), Math.max(...chosen));
    cancel();
  }

  function cancel() {
    pressedAt = null;
    choose(null);
  }

  /** @param {number} x */
  function slotAt(x) {
    const { left, width } = chart.getBoundingClientRect();
    return Math.max(0, Math.min(bars.length - 1, Math.floor(((x - left) / width) * bars.length)));
  }

  chart.onpointerdown = (event) => {
    cancel();
    if (event.button === 0) pressedAt = event.clientX;
  };
  chart.onpointermove = (event) => {
    if (!event.buttons) pressedAt = null;
    if (pressedAt === null || (!chosen && Math.abs(event.clientX - pressedAt) < LEAST_DRAG_PX)) return;
    // Capturing the pointer also keeps the click that ends a drag from following a bar's link.
    chart.setPointerCapture(event.pointerId);
    choose([slotAt(pressedAt), slotAt(event.clientX)]);
  };
  chart.onpointerup = finish;
  chart.onpointercancel = cancel;
  chart.ondragstart = (event) => event.preventDefault();
  chart.onkeydown = (event) => {
    const at = links.findIndex((link) => link === event.target);
    const next = links[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: links.length - 1 }[event.key] ?? -1];
    if (event.key === "Escape" || event.key === "Tab") {
      cancel();
    } else if (event.key === "Enter" && chosen) {
      event.preventDefault();
      finish();
    } else if (next && !event.altKey && !event.metaKey) {
      event.preventDefault();
      choose(event.shiftKey ? [chosen?.[0] ?? bars.indexOf(links[at]), bars.indexOf(next)] : null);
      links[at].tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    }
  };
  links.forEach((link, index) => (link.tabIndex = index ? -1 : 0));
  chart.append(shade);
}
