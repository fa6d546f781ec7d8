// The problems of the runs that pass a filter, the commonest first.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { get } from "../api.js";
import { filterBar } from "../filter-bar.js";
import { Filters } from "../listing.js";
import { panel } from "../overview/panel.js";
import { UNRESOLVED, stateBadge, stateButtons } from "../problems/state.js";
import { problemTable } from "../problems/table.js";
import { button, empty, href } from "../ui.js";

/** @import { Problem, Problems } from "spanlane-api" */

export const styles = ["pages/lists.css", "problems/problems.css"];

const ALL = "all";
// Each is a value in the address and its label. The first is the default.
const STATES = [["", "Unresolved"], ["regressed", "Regressed"], ["resolved", "Resolved"], ["ignored", "Ignored"], [ALL, "All"]];
const ORDERS = [["", "Most runs"], ["-users", "Most users"], ["-cost", "Highest cost"], ["-last_seen", "Last seen"], ["-first_seen", "Newest"]];

/** @param {string} state @param {string} filter */
function nothing(state, filter) {
  const title = `No ${state === ALL ? "" : `${state || "unresolved"} `}problems${filter ? " in these runs" : ""}`;
  return empty(title, el("p", {}, "A problem is a failure or a finding, grouped by its cause. A failed tool counts even if its run ended well."));
}

/** @param {import("./overview.js").Page} page */
export default function problemsPage(page) {
  const { root, query, signal, me } = page;
  const list = panel(signal);
  const filters = new Filters(page, update);
  const bar = filterBar({ ...page, onChange: update });
  const notice = el("div", { class: "toolbar problem-notice", role: "status" });
  const paging = el("div", "toolbar spacer");
  const tabs = STATES.map(([state, label]) => Object.assign(button(label, () => filters.set({ state })), { value: state }));
  const order = el("select", { class: "field order", "aria-label": "Order" }, ...ORDERS.map(([sort, label]) => new Option(label, sort)));
  order.onchange = () => filters.set({ sort: order.value });

  /**
   * The row may now leave the list, so the foot of the page says which problem it was and offers the way back.
   * @param {Problem} problem
   * @param {Problem["state"]} state
   */
  function changed(problem, state) {
    update();
    if (state === "open") return;
    const link = el("a", { class: "clip", href: href(["problems", problem.id]) }, problem.title);
    notice.replaceChildren(stateBadge({ ...problem, state }), link, stateButtons({ ...problem, state }, update));
  }

  /** @param {Error & {status?: number}} error @returns {never} */
  function refused(error) {
    if (error.status === 422) bar.showError(error);
    throw error;
  }

  function update() {
    const [filter, state, sort, after] = ["filter", "state", "sort", "cursor"].map((name) => query.get(name) ?? "");
    bar.refresh();
    order.value = sort;
    for (const tab of tabs) tab.ariaPressed = String(tab.value === state);
    notice.replaceChildren();
    paging.replaceChildren();
    const actions = me.role === "admin" ? (/** @type {Problem} */ problem) => stateButtons(problem, (next) => changed(problem, next)) : undefined;
    list.show(
      (loading) => get("problems", { filter, sort, after, state: state === ALL ? null : state || UNRESOLVED }, loading).catch(refused),
      (/** @type {Problems} */ found) => {
        paging.replaceChildren(el("span", "spacer", count(found.total, "problem")), filters.pager(found.next, "Next", "First"));
        return [found.problems.length ? problemTable(found, filter, actions) : nothing(state, filter)];
      },
    );
  }

  page.setTitle("Problems");
  page.onQuery(update);
  root.classList.add("listing");
  list.node.classList.add("results");
  const heading = el("div", "toolbar", el("h1", {}, "Problems"), ...tabs, el("span", "spacer"), order);
  root.append(el("div", "filters", heading, el("div", "toolbar narrowing", bar)), list.node, el("footer", "toolbar muted", paging, notice));
  update();
}
