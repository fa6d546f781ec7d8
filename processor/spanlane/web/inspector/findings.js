// A finding is about the agent's behaviour, or else it is a note about the data that was sent.

import { badge } from "./ui.js";

/** @import { Finding } from "spanlane-api" */

/** @param {Finding} finding */
export const isNote = (finding) => finding.about === "data";

/**
 * For a list: a badge for each kind of fault, then one quiet badge for all the notes.
 * @param {Finding[]} findings
 */
export function findingBadges(findings) {
  const faults = new Set(findings.filter((finding) => !isNote(finding)).map((finding) => finding.kind));
  // Every failed run has this one, so it adds nothing to the status.
  faults.delete("failure_origin");
  const notes = new Set(findings.filter(isNote).map((finding) => finding.kind));
  const badges = [...faults].map((kind) => badge(kind, "amber", "About the agent"));
  const label = notes.size === 1 ? "data note" : `${notes.size} data notes`;
  return notes.size ? [...badges, badge(label, "", `About the data: ${[...notes].join(", ")}`)] : badges;
}
