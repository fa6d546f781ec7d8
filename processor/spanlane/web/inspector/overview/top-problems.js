// The overview's panel of the commonest unresolved problems.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { get } from "../api.js";
import { UNRESOLVED } from "../problems/state.js";
import { problemTable } from "../problems/table.js";
import { href } from "../ui.js";
import { panel } from "./panel.js";

/** @import { Problems } from "spanlane-api" */

const SHOWN = 5;

/** @param {Problems} found @param {string} filter */
function draw(found, filter) {
  if (!found.total) return [el("div", "muted", "These runs have no unresolved problem.")];
  const all = el("a", { href: href(["problems"], { filter }) }, `See all ${count(found.total, "unresolved problem")}`);
  return [problemTable(found, filter), ...(found.total > SHOWN ? [el("div", {}, all)] : [])];
}

/** @param {AbortSignal} leaving */
export function topProblems(leaving) {
  const list = panel(leaving);
  /** @param {string} filter */
  const show = (filter) =>
    list.show(
      (loading) => get("problems", { filter, state: UNRESOLVED, limit: SHOWN }, loading),
      (found) => draw(found, filter),
    );
  return { node: el("section", {}, el("h2", {}, "Top problems"), list.node), show, stop: list.stop };
}
