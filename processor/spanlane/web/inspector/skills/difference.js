// What changes for a caller who moves from another version to this one.

import { el } from "../../dom.js";
import { count, text } from "../../format.js";
import { get } from "../api.js";
import { UNKNOWN, badge, empty } from "../ui.js";
import { grid, notice, skillHref, skillPath } from "./shared.js";

const COLUMNS = [["Change", "wide"], ["Before"], ["After"]];

const side = (value) => (value == null ? UNKNOWN : el("pre", "capped", text(value, 2)));

const row = ({ path, message, breaking, before, after }) => [
  el("div", {}, el("div", "toolbar", el("code", {}, path), breaking && badge("breaking", "red")), el("div", "muted", message)),
  side(before),
  side(after),
];

export async function differenceTab({ skill, ref, versions, page, signal }) {
  const others = versions.filter((version) => version !== skill.version);
  if (!others.length) return [empty("This is the only version")];
  // Versions come highest first, so the next one is the one before.
  const from = page.query.get("from") ?? versions[versions.indexOf(skill.version) + 1] ?? others.at(-1);
  const { breaking, changes } = await get(skillPath(`${skill.name}@${from}`, "diff", skill.version), {}, signal);
  const choice = el("select", "field", ...others.map((version) => new Option(version, version, false, version === from)));
  choice.onchange = () => (location.hash = skillHref(ref, { tab: "difference", from: choice.value }));
  const verdict = `Moving from ${from} to ${skill.version} ${breaking ? "breaks" : "does not break"} callers.`;
  return [
    el("label", "toolbar muted", "Compare with", choice),
    notice(breaking ? "red" : "green", el("strong", {}, verdict), ` ${count(changes.length, "change")}.`),
    changes.length && grid("even", COLUMNS, changes.map(row)),
  ];
}
