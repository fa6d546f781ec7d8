// One version of a skill, in tabs.

import { el } from "../../dom.js";
import { get } from "../api.js";
import { latest } from "../listing.js";
import { contractTab, schemaTab } from "../skills/contract.js";
import { differenceTab } from "../skills/difference.js";
import { graphTab } from "../skills/graph.js";
import { kindBadge, refOf, skillHref, skillPath, tabs } from "../skills/shared.js";
import { testTab } from "../skills/test-panel.js";
import { usageTab } from "../skills/usage.js";
import { failure, href, loading } from "../ui.js";

export const styles = ["skills/skills.css"];

// A tab is called with the skill, its name's versions, the page and a signal, and returns its elements.
const TABS = {
  contract: ["Contract", contractTab],
  schema: ["JSON Schema", schemaTab],
  difference: ["Difference", differenceTab],
  dependencies: ["Dependencies", graphTab],
  usage: ["Usage", usageTab],
  test: ["Test", testTab],
};

async function versionsOf(name, signal) {
  const versions = [];
  let cursor;
  do {
    const { skills, next } = await get("skills", { q: `${name}@`, cursor, limit: 1000 }, signal);
    versions.push(...skills.filter((skill) => skill.name === name).map((skill) => skill.version));
    cursor = next;
  } while (cursor);
  return versions;
}

export default async function skillPage(page) {
  const { root, params, query, me } = page;
  const skill = await get(skillPath(params.ref), {}, page.signal);
  const versions = await versionsOf(skill.name, page.signal);
  const [ref, admin] = [refOf(skill), me.role === "admin"];
  const labels = Object.fromEntries(Object.entries(TABS).filter(([id]) => admin || id !== "test").map(([id, [label]]) => [id, label]));
  const [bar, panel] = [el("div", {}), el("div", { class: "stack", role: "tabpanel" })];

  const show = latest(page, async (signal) => {
    const tab = Object.hasOwn(labels, query.get("tab")) ? query.get("tab") : "contract";
    const focused = bar.contains(document.activeElement);
    bar.replaceChildren(tabs(labels, tab, (id) => skillHref(ref, { tab: id })));
    if (focused) bar.querySelector('[aria-selected="true"]').focus();
    panel.replaceChildren(loading());
    try {
      const content = await TABS[tab][1]({ skill, ref, versions, page, signal });
      if (!signal.aborted) panel.replaceChildren(...content.filter(Boolean));
    } catch (error) {
      if (!signal.aborted) panel.replaceChildren(failure(error, show));
    }
  });

  const options = versions.map((each) => new Option(each, each, false, each === skill.version));
  const version = el("select", { class: "field", "aria-label": "Version" }, ...options);
  version.onchange = () => (location.hash = skillHref(`${skill.name}@${version.value}`, { tab: query.get("tab") }));
  const title = el("h1", {}, el("a", { href: href(["skills"]) }, "Skills"), " / ", skill.name);
  const next = admin && el("a", { class: "button", href: href(["skills", "new"], { from: ref }) }, "New version");
  const header = el("div", "toolbar", title, version, kindBadge(skill.template == null ? "function" : "prompt"), el("span", "spacer"), next);
  page.setTitle(ref);
  page.onQuery(show);
  root.append(el("div", "content", header, skill.description && el("p", "muted", skill.description), bar, panel));
  show();
}
