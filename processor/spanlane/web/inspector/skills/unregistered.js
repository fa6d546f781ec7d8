// The skills that apps call and that nobody has registered.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { badge, href } from "../ui.js";

/** @import { VersionUsage } from "spanlane-api" */

/** @param {VersionUsage} usage */
const called = ({ skill, version }) => (version ? `${skill}@${version}` : skill);

/**
 * Rows for the list of skills: one for each name, of those that have every word of `search`.
 * @param {VersionUsage[]} usage
 * @param {string} search
 */
export function unregisteredRows(usage, search) {
  const words = search.toLowerCase().split(/\s+/);
  /** @type {Map<string, VersionUsage[]>} */
  const byName = new Map();
  for (const each of usage) {
    if (each.registered || !words.every((word) => called(each).toLowerCase().includes(word))) continue;
    const versions = byName.get(each.skill) ?? [];
    versions.push(each);
    byName.set(each.skill, versions);
  }
  return [...byName].map(([name, versions]) => {
    const calls = versions.reduce((sum, each) => sum + each.calls, 0);
    const apps = new Set(versions.flatMap((each) => each.users.map((user) => user.app)));
    const title = el("div", "headline", el("a", { class: "clip", href: href(["runs"], { skill: name }), title: "Show the runs" }, name));
    const chips = versions.map((each) =>
      el("a", { class: "badge", href: href(["runs"], { skill: called(each) }), title: "Show the runs" }, `${each.version || "no version"} · ${count(each.calls, "call")}`),
    );
    const about = el("div", "clip muted", `${count(calls, "call")} from ${[...apps].join(", ")}`);
    return [el("div", {}, title, about), badge("not registered", "amber", "Apps call it, and it has no contract here"), el("div", "chips", ...chips)];
  });
}
