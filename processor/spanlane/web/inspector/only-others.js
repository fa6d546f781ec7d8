// What a store shows when it has traces, and none of them has an AI step.

import { el } from "../dom.js";
import { count } from "../format.js";
import { empty, href } from "./ui.js";

/** @param {number} leftOut @param {HTMLElement} showThem */
export function onlyOthers(leftOut, showThem) {
  const why = "They may be web requests, or come from a framework whose attributes spanlane doesn't recognize.";
  const connect = el("a", { href: href(["connect"]) }, "See how to connect yours.");
  return empty("No AI runs yet", el("p", {}, `Left out: ${count(leftOut, "trace")} with no AI step. ${why} `, connect), showThem);
}
