// The warning before a version that breaks callers is registered.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { button } from "../ui.js";
import { notice, skillHref } from "./shared.js";

const LISTED = 20;

/** @param {HTMLElement[]} items */
const list = (items) => el("ul", {}, ...items.slice(0, LISTED), items.length > LISTED && el("li", {}, `and ${count(items.length - LISTED, "other")}`));

/**
 * @param {import("spanlane-api").SkillImpact} impact
 * @param {() => void} register
 */
export function breakageWarning({ ref, previous, breaking_changes: changes, dependants, callers, declared }, register) {
  // A link opens in another tab, because leaving this page would lose the form.
  const skills = dependants.map((each) => el("li", {}, "The skill ", el("a", { href: skillHref(each), target: "_blank" }, each)));
  const agents = callers.map(({ app, agent, version, calls }) => el("li", {}, `${agent ? `${agent} in ${app}` : app}: ${count(calls, "call")} of ${version}`));
  const apps = declared.map(({ app, environment, version }) => el("li", {}, `${app}${environment && ` (${environment})`} declares ${version}`));
  const affected = [...agents, ...apps, ...skills];
  // The warning may scroll under the pointer, so the second half of a double click on Register is no consent.
  const confirm = button("Register anyway", (/** @type {MouseEvent} */ event) => event.detail > 1 || register());
  const warning = notice(
    "amber breakage",
    el("strong", {}, `${ref} breaks callers of ${previous}. It is not registered yet.`),
    list(changes.map(({ message }) => el("li", {}, message))),
    el("strong", {}, affected.length ? "These depend on it, and must change before they move to this version:" : "No skill depends on it, no connected app declares it, and no stored run called it."),
    affected.length > 0 && list(affected),
    el("div", {}, confirm),
  );
  warning.role = "alert";
  return warning;
}
