// Plays down the sections of the navigation that have nothing in them yet.

import { get } from "./api.js";

const SECTIONS = [
  {
    hash: "#/skills",
    reason: "Not in use: no skill has been registered or called.",
    isUsed: async () => (await get("skills", { limit: 1 })).skills.length > 0 || (await get("skills/usage")).usage.length > 0,
  },
  {
    hash: "#/capture",
    reason: "Not in use: no app has reported a handler.",
    isUsed: async () => {
      const { apps, captures } = await get("capture");
      return apps.length + captures.length > 0;
    },
  },
];

/** Call this once the links that the reader may not use are hidden. */
export function markUnusedSections() {
  for (const { hash, reason, isUsed } of SECTIONS) {
    const link = document.querySelector(`.top nav a[href="${hash}"]`);
    if (!(link instanceof HTMLElement) || link.hidden) continue;
    const mark = async () => {
      // If the server can't say, the section's own page reports why.
      const unused = !(await isUsed().catch(() => true));
      link.classList.toggle("unused", unused);
      link.title = unused ? reason : "";
    };
    mark();
    addEventListener("hashchange", ({ oldURL, newURL }) => {
      if (link.classList.contains("unused") && (oldURL + newURL).includes(hash)) mark();
    });
  }
}
