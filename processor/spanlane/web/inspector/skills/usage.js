// Real traffic for every version of a name, and who sends it.

import { el } from "../../dom.js";
import { duration } from "../../format.js";
import { get } from "../api.js";
import { TIMES, period } from "../listing.js";
import { UNKNOWN, badge, href, moment, number, totalCost } from "../ui.js";
import { grid, section, skillHref } from "./shared.js";

const figures = (...titles) => titles.map((title) => [title, "number"]);
const VERSIONS = [["Version"], ["Share of calls"], ...figures("Calls", "Failures", "Median", "95th", "Cost", "Last call")];
const USERS = [["Version"], ["App"], ["Agent"], ...figures("Calls", "Failures")];
const DECLARED = [["Version"], ["App"], ["Environment"]];

const failures = (n) => el("span", n ? "failed" : {}, number(n));

export async function usageTab({ skill, ref, versions, page, signal }) {
  const time = page.query.get("time");
  const { usage, declared, unused } = await get("skills/usage", { name: skill.name, since: period(page.query).since }, signal);
  const total = usage.reduce((sum, { calls }) => sum + calls, 0);
  const link = (version) =>
    versions.includes(version)
      ? el("a", { href: skillHref(`${skill.name}@${version}`, { tab: "usage", time }) }, version)
      : el("span", {}, `${version} `, badge("not registered", "red"));
  const runs = (version, calls, filters) =>
    el("a", { href: href(["runs"], { skill: `${skill.name}@${version}`, time, ...filters }), title: "Show the runs" }, number(calls));

  const used = usage.map((each) => [
    link(each.version),
    el("div", "toolbar", el("progress", { max: total, value: each.calls }), `${Math.round((100 * each.calls) / total)}%`),
    runs(each.version, each.calls),
    failures(each.failures),
    duration(each.p50_ms) || UNKNOWN,
    duration(each.p95_ms) || UNKNOWN,
    totalCost(each),
    moment(each.last_called_at),
  ]);
  const uncalled = (version, mark) => [link(version), mark, "0", ...Array(5).fill(UNKNOWN)];
  const waiting = new Set(declared.map(({ version }) => version).filter((version) => !usage.some((each) => each.version === version)));
  const idle = [
    ...[...waiting].map((version) => uncalled(version, badge("declared, not called", "blue"))),
    ...unused.map((each) => uncalled(each.split("@")[1], badge("unused", "amber"))),
  ];
  const declaring = declared.map(({ version, app, environment }) => [version, app, environment || UNKNOWN]);
  const users = usage.flatMap(({ version, users }) =>
    users.map(({ app, agent, calls, failures: failed }) => [version, app, agent || UNKNOWN, runs(version, calls, { app, agent }), failures(failed)]),
  );

  const options = [["", "All time"], ...TIMES].map(([value, label]) => new Option(label, value, false, value === time));
  const choice = el("select", { class: "field", "aria-label": "Time" }, ...options);
  choice.onchange = () => (location.hash = skillHref(ref, { tab: "usage", time: choice.value }));
  return [
    el("div", "toolbar muted", choice, "From real traffic. Tests are left out."),
    section("Versions", grid("versions", VERSIONS, [...used, ...idle])),
    section("Users", users.length ? grid("users", USERS, users) : el("p", "muted", "No app called this skill in this period.")),
    section("Declared by", declaring.length ? grid("declared", DECLARED, declaring) : el("p", "muted", "No connected app declares this skill.")),
  ];
}
