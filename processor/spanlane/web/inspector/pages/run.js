// One run: its outcome, its steps in several views, and the chosen step.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { wholeId } from "../run-ids.js";
import { header } from "../run/header.js";
import { replay } from "../run/replay.js";
import { RunState } from "../run/state.js";
import { stepPane } from "../run/step.js";
import "../run/tree.js"; // With the page, as the first screen needs it.
import { failure, href, loading } from "../ui.js";

export const styles = ["run/run.css", "run/handlers.css"];

// Name in the URL, label, and a module whose default export takes the RunState and gives an element, maybe later.
// A fourth item, (run) => boolean, limits the tab to some runs.
const TABS = [
  ["tree", "Tree", () => import("../run/tree.js")],
  ["agents", "Agents", () => import("../run/agents.js")],
  ["handlers", "Handlers", () => import("../run/handlers.js"), (run) => Object.keys(run.hooks).length > 0],
  ["breakdown", "Time and cost", () => import("../run/breakdown.js")],
];

function tabbed(state) {
  const list = el("div", { class: "tabs", role: "tablist", "aria-label": "Views" });
  const box = el("section", "run-views", el("div", "run-bar", list, replay(state)));
  const tabs = TABS.map(([name, label, load, applies = () => true]) => {
    const button = el("button", { type: "button", role: "tab" }, label);
    const panel = el("div", { class: "run-panel", role: "tabpanel", "aria-label": label });
    button.onclick = () => state.set({ tab: name === TABS[0][0] ? null : name }, { push: true });
    list.append(button);
    box.append(panel);
    return { name, load, applies, button, panel };
  });
  const fill = async (tab) => {
    tab.panel.replaceChildren(loading());
    try {
      tab.panel.replaceChildren(await (await tab.load()).default(state));
    } catch (error) {
      tab.panel.replaceChildren(failure(error, () => fill(tab)));
    }
  };
  state.watch(["tab", "run"], () => {
    const chosen = tabs.find((tab) => tab.name === state.query.get("tab") && tab.applies(state.run)) ?? tabs[0];
    for (const tab of tabs) {
      tab.button.hidden = !tab.applies(state.run);
      tab.button.ariaSelected = tab === chosen;
      tab.panel.hidden = tab !== chosen;
    }
    if (!chosen.panel.firstChild) fill(chosen);
  });
  return box;
}

export default async function (page) {
  const id = await wholeId(page.params.id, page.signal);
  if (id !== page.params.id) return location.replace(href(["runs", id], Object.fromEntries(page.query)));
  const state = new RunState(page, await get(`runs/${encodeURIComponent(id)}`, {}, page.signal));
  state.watch(["run"], () => page.setTitle(state.run.name || "Run"));
  const [views, pane] = [tabbed(state), stepPane(state)];
  // In a narrow window the pane is below the views, where a change to it would go unseen.
  state.watch(["chosen"], () => pane.offsetTop > views.offsetTop && pane.scrollIntoView());
  page.root.append(el("div", "run", header(state), el("div", "run-split", views, pane)));
}
