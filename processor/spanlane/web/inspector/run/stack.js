// A stack trace, scrolled to the frame that raised the error.

import { el } from "../../dom.js";

const PYTHON_FRAME = /^[\s|]*File ".*", line \d/;
const AT_FRAME = /^\s+at \S/;

/**
 * The line of the frame that raised, or -1. Python prints that frame last. JavaScript and the JVM print it first,
 * and the JVM then goes on to each cause, of which the last is where the failure began.
 * @param {string[]} lines
 */
function raisingLine(lines) {
  const python = lines.findLastIndex((line) => PYTHON_FRAME.test(line));
  const lastAt = lines.findLastIndex((line) => AT_FRAME.test(line));
  // A Python error's message may quote a stack from another language, and the reverse.
  if (python >= 0 && (python > lastAt || /^[\s+]*(Exception Group )?Traceback/.test(lines[0]))) return python;
  const cause = lines.findLastIndex((line, n) => n < lastAt && line.startsWith("Caused by: "));
  return lines.findIndex((line, n) => n > cause && AT_FRAME.test(line));
}

/** @param {string} stack */
export function stackView(stack) {
  const lines = stack.split(/(?<=\n)/);
  const at = raisingLine(lines);
  const box = el("pre", { class: "code", tabindex: 0, "aria-label": "Stack trace" });
  if (at < 0) {
    box.append(stack);
    return box;
  }
  const frame = el("b", "raising-frame", lines[at]);
  box.append(lines.slice(0, at).join(""), frame, lines.slice(at + 1).join(""));
  // The box can be scrolled only once it is on the page.
  const shown = new ResizeObserver(() => {
    if (!box.clientHeight) return;
    shown.disconnect();
    box.scrollTop = frame.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
  });
  shown.observe(box);
  return box;
}
