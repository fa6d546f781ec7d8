// The list of skills: searched and paged by the server, and grouped by name.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { get } from "../api.js";
import { Filters, latest } from "../listing.js";
import { grid, kindBadge, refOf, skillHref } from "../skills/shared.js";
import { unregisteredRows } from "../skills/unregistered.js";
import { button, empty, failure, href, loading } from "../ui.js";

export const styles = ["pages/lists.css", "skills/skills.css"];

const PAGE = 200;
const COLUMNS = [["Skill"], ["Kind", "outcome"], ["Versions"]];

function row([name, versions], unused, declared) {
  const [highest] = versions;
  const chip = (skill) => {
    const idle = unused.has(refOf(skill));
    const apps = [...new Set(declared.get(refOf(skill))?.map(({ app }) => app))];
    const note = idle ? " · unused" : apps.length > 0 && ` · declared by ${apps.length > 2 ? count(apps.length, "app") : apps.join(", ")}`;
    return el("a", { class: `badge ${idle ? "amber" : "blue"}`, href: skillHref(refOf(skill)) }, skill.version, note);
  };
  const title = el("div", "headline", el("a", { class: "clip", href: skillHref(refOf(highest)) }, name));
  return [el("div", {}, title, el("div", "clip muted", highest.description)), highest.kind && kindBadge(highest.kind), el("div", "chips", ...versions.map(chip))];
}

/** A page of the unused references, in the shape of the registry's. */
function unusedPage(refs, q, cursor) {
  const found = refs.filter((ref) => ref.toLowerCase().includes(q.toLowerCase()));
  const from = Number(cursor) || 0;
  const skills = found.slice(from, from + PAGE).map((ref) => ({ name: ref.split("@")[0], version: ref.split("@")[1] }));
  return { skills, next: from + PAGE < found.length && from + PAGE };
}

export default function skillsPage(page) {
  const { root, query, me } = page;
  const reload = latest(page, load);
  const filters = new Filters(page, reload);
  const [results, footer] = [el("div", "results"), el("footer", "toolbar muted")];
  const onlyUnused = button("Unused", () => filters.set({ unused: query.has("unused") ? null : 1 }));
  // Asked for once. The list is drawn without waiting for it, as it reads traffic.
  const usage = get("skills/usage", {}, page.signal).catch((error) => ({ usage: [], declared: [], unused: [], error }));

  function draw(skills, unused, unregistered = [], declared = []) {
    const byRef = Map.groupBy(declared, ({ skill, version }) => `${skill}@${version}`);
    const rows = [...Map.groupBy(skills, (skill) => skill.name)].map((group) => row(group, unused, byRef));
    rows.push(...unregistered.slice(0, PAGE));
    const how = el("p", {}, "A skill is a versioned contract for something that an agent calls: its inputs, outputs and examples.");
    const none = query.size ? empty("No skill matches") : empty("No skills yet", how);
    results.replaceChildren(rows.length ? grid("rows skill-list", COLUMNS, rows) : none);
  }

  async function load(signal) {
    filters.show();
    onlyUnused.ariaPressed = query.has("unused");
    results.replaceChildren(loading());
    footer.replaceChildren();
    const [q, cursor] = [query.get("q") ?? "", query.get("cursor")];
    try {
      const { skills, next } = query.has("unused")
        ? unusedPage((await usage).unused, q, cursor)
        : await get("skills", { q, cursor, limit: PAGE }, signal);
      signal.throwIfAborted();
      if (skills.length) draw(skills, new Set());
      const summary = el("span", "spacer", count(skills.length, "registered version"));
      const first = cursor && button("First page", () => filters.set({}));
      footer.append(summary, el("div", "toolbar", first, next && button("Next page", () => filters.set({ cursor: next }))));
      const { usage: called, declared, unused, error } = await usage;
      signal.throwIfAborted();
      const unregistered = cursor || query.has("unused") ? [] : unregisteredRows(called, q);
      draw(skills, new Set(unused), unregistered, declared);
      if (error) return summary.append(` · Usage is unknown: ${error.message}`);
      if (unregistered.length > PAGE) summary.append(` · ${PAGE} of ${count(unregistered.length, "unregistered skill")}; search for the rest`);
      onlyUnused.textContent = `Unused (${unused.length.toLocaleString("en")})`;
    } catch (error) {
      if (!signal.aborted) results.replaceChildren(failure(error, reload));
    }
  }

  const register = me.role === "admin" && el("a", { class: "button primary", href: href(["skills", "new"]) }, "Register a skill");
  const bar = el("div", "toolbar", el("h1", {}, "Skills"), filters.text("q", "Search skills"), onlyUnused, el("span", "spacer"), register);
  page.setTitle("Skills");
  page.onQuery(reload);
  root.classList.add("listing");
  root.append(el("div", "filters", bar), results, footer);
  reload();
}
