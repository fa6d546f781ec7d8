// What agents really do: the graph, and the common and rare paths through it.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { badge } from "../ui.js";
import { outcome } from "./figures.js";
import { graph } from "./graph.js";
import { runsLink } from "./links.js";

/** @typedef {import("./graph.js").AgentMap} AgentMap */

const [MAX_NODES, MAX_EDGES, MAX_STEPS] = [24, 48, 16];

/**
 * @param {string} title
 * @param {AgentMap["common"]} paths
 * @param {string} filter
 */
function pathList(title, paths, filter) {
  const items = paths.map((each) => {
    const steps = each.path.slice(0, MAX_STEPS).flatMap((step, index) => {
      const name = step.slice(step.indexOf(":") + 1);
      return [index > 0 && " → ", badge(name, step.startsWith("agent:") ? "purple" : "", name)];
    });
    const rest = each.path.length > MAX_STEPS && ` and ${count(each.path.length - MAX_STEPS, "more step")}`;
    const route = el("span", "steps", ...steps, rest, !steps.length && "No agent or tool");
    return el("li", {}, el("a", { href: runsLink(filter, each.term) }, route, " ", el("span", "number", outcome(each))));
  });
  return items.length > 0 && el("div", {}, el("h3", {}, title), el("ol", {}, ...items));
}

/**
 * @param {AgentMap} map
 * @param {string} filter
 */
export function agentMap(map, filter) {
  if (!map.nodes.length) return [el("div", "muted", "These runs name no agent or tool.")];
  const busiest = map.nodes.toSorted((a, b) => b.runs - a.runs).slice(0, MAX_NODES);
  const ids = new Set(busiest.map((node) => node.id));
  const between = map.edges.filter((edge) => ids.has(edge.source) && ids.has(edge.target));
  const edges = between.toSorted((a, b) => b.runs - a.runs).slice(0, MAX_EDGES);
  // Drawn without any of its arrows, a minor node would seem to work alone.
  const touches = (/** @type {AgentMap["edges"]} */ some, /** @type {string} */ id) =>
    some.some((edge) => edge.source === id || edge.target === id);
  const nodes = busiest.filter(({ id }, index) => index === 0 || touches(edges, id) || !touches(map.edges, id));
  const cut = map.more || nodes.length < map.nodes.length || edges.length < map.edges.length;
  return [
    el(
      "div",
      "muted",
      "Agents have round corners. An arrow says how many runs took it and what share of those failed, and is red when a fifth or more did. ",
      "Point at an agent or a tool to pick out its arrows. ",
      `The runs took ${count(map.paths, "different path")}. `,
      cut && "Only the busiest agents, tools and arrows are drawn. Filter by app or agent to see others.",
    ),
    el("div", "card sideways", graph(nodes, edges, filter)),
    el("div", "paths", pathList("Common paths", map.common, filter), pathList("Rare paths", map.rare, filter)),
  ];
}
