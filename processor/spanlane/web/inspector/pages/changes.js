// Any two sets of runs, and how they differ.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { PRESETS } from "../changes/presets.js";
import { report } from "../changes/report.js";
import { filterBar } from "../filter-bar.js";
import { terms } from "../filter-terms.js";
import { latest } from "../listing.js";
import { button, failure, loading } from "../ui.js";

export const styles = ["pages/lists.css", "overview/overview.css", "changes/changes.css"];

/** @param {import("./overview.js").Page} page */
export default function changesPage(page) {
  const { root, query, setQuery, signal } = page;
  const reload = latest(page, load);
  // The boxes of the sides show what is compared, even when the address leaves that to a preset.
  const shown = new URLSearchParams();
  const bar = filterBar({ query, setQuery, signal, onChange: reload });
  const sideBars = [["a", "Before, such as release:1.4"], ["b", "After, such as release:1.5"]].map(([name, placeholder]) =>
    filterBar({
      query: shown,
      setQuery: (changes) => setQuery({ ...Object.fromEntries(shown), ...changes }, { push: true }),
      signal,
      onChange: reload,
      name,
      label: `Side ${name.toUpperCase()}`,
      placeholder,
    }),
  );
  const tabs = [...PRESETS].map(([by, { title }]) => Object.assign(button(title, () => change({ by, a: null, b: null })), { value: by }));
  const [chooser, results] = [el("div", "panel chooser"), el("div", "panel report")];
  /** @type {{key: string, offer: import("../changes/presets.js").Offer} | undefined} */
  let offered;

  /** @param {Record<string, string | null>} changes */
  function change(changes) {
    setQuery(changes, { push: true });
    reload();
  }

  /** @param {import("../changes/presets.js").Sides} sides */
  function showSides(sides) {
    for (const [name, value] of Object.entries(sides)) shown.set(name, value);
    for (const sideBar of sideBars) sideBar.refresh();
    const controls = () => [...chooser.querySelectorAll("a, button, select")];
    const focused = controls().indexOf(document.activeElement);
    chooser.replaceChildren(...(offered?.offer.draw({ filter: query.get("filter") ?? "", sides, change }) ?? []));
    controls()[focused]?.focus({ preventScroll: true });
  }

  /** @param {AbortSignal} request */
  async function compare(request) {
    const filter = query.get("filter") ?? "";
    const by = query.get("by") ?? "release";
    const key = `${by} ${filter}`;
    let sides = { a: query.get("a") ?? "", b: query.get("b") ?? "" };
    for (const tab of tabs) tab.ariaPressed = String(tab.value === by);
    if (offered?.key !== key) {
      offered = undefined;
      showSides(sides);
      const offer = await PRESETS.get(by)?.load(filter, request);
      offered = offer && { key, offer };
    }
    if (!sides.a && !sides.b) sides = offered?.offer.first ?? sides;
    showSides(sides);
    if (!sides.a && !sides.b && by !== "release") return [];
    /** @type {import("spanlane-api").Changes} */
    const changes = await get("changes", { ...sides, filter }, request);
    /** @param {string | null} [whole] */
    const own = (whole = null) => terms(whole).filter((term) => !terms(filter).includes(term)).join(" ");
    if (!sides.a || !sides.b) showSides({ a: own(changes.a), b: own(changes.b) });
    return report(changes);
  }

  /** @param {AbortSignal} request */
  async function load(request) {
    bar.refresh();
    results.replaceChildren(loading());
    try {
      results.replaceChildren(...(await compare(request)));
    } catch (error) {
      if (!request.aborted) results.replaceChildren(failure(error, reload));
    }
  }

  const sideRows = sideBars.map((sideBar, index) => el("div", "side", el("h2", {}, "AB"[index]), sideBar));
  page.setTitle("Changes");
  page.onQuery(reload);
  root.classList.add("overview");
  root.append(
    el("div", "filters", el("div", "toolbar", el("h1", {}, "Changes"), bar)),
    el("div", "panel", el("div", "toolbar", el("h2", {}, "Compare"), ...tabs), chooser, el("div", "sides", ...sideRows)),
    results,
  );
  reload();
}
