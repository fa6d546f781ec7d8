// The dependency graph, in columns: what needs a skill is left of it, and what it needs is right of it.

import { el } from "../../dom.js";
import { count } from "../../format.js";
import { get } from "../api.js";
import { empty } from "../ui.js";
import { notice, skillHref, skillPath } from "./shared.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [208, 46, 272, 60, 2];
const LABEL = 25;
const MAX_NODES = 200;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** The part of a graph that is nearest to `ref`, and small enough to read. */
function nearest({ nodes, edges }, ref) {
  const links = [...edges.map((edge) => [edge.from, edge.to]), ...edges.map((edge) => [edge.to, edge.from])];
  const neighbours = Map.groupBy(links, ([id]) => id);
  const kept = new Set([ref]);
  for (const id of kept) {
    for (const [, other] of neighbours.get(id) ?? []) if (kept.size < MAX_NODES) kept.add(other);
  }
  return { nodes: nodes.filter(({ id }) => kept.has(id)), edges: edges.filter(({ from, to }) => kept.has(from) && kept.has(to)) };
}

/** Nodes by column, each right of all that need it. An edge that closes a cycle has no say. */
function columns(nodes, edges) {
  const order = new Map(nodes.map((node, n) => [node.id, n]));
  const forward = edges.filter((edge) => !edge.cycle || order.get(edge.from) < order.get(edge.to));
  const result = [];
  for (let left = nodes; left.length; ) {
    const waiting = new Set(left.map((node) => node.id));
    const held = new Set(forward.filter((edge) => waiting.has(edge.from)).map((edge) => edge.to));
    result.push(left.filter((node) => !held.has(node.id)));
    left = left.filter((node) => held.has(node.id));
  }
  return result;
}

function box({ kind, name, missing }, { x, y }, ref) {
  const letters = [...name];
  const skill = kind === "skill";
  const shape = svg(
    "g",
    { class: `node${missing ? " missing" : ""}${skill && name === ref ? " own" : ""}`, transform: `translate(${x} ${y})` },
    svg("title", {}, name),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
    svg("text", { x: 12, y: 18, class: "kind" }, missing ? `${kind}, not registered` : kind),
    svg("text", { x: 12, y: 35 }, letters.length > LABEL ? `${letters.slice(0, LABEL - 1).join("")}…` : name),
  );
  return skill && !missing && name !== ref ? svg("a", { href: skillHref(name, { tab: "dependencies" }) }, shape) : shape;
}

function curve(from, to) {
  if (to.x <= from.x) {
    const [x1, y1, x2, y2] = [from.x + 60, from.y + HEIGHT, to.x + 30, to.y + HEIGHT + 2];
    return `M${x1} ${y1}C${x1} ${y1 + 10} ${x2} ${y2 + 20} ${x2} ${y2}m-4 5l4 -5l4 5`;
  }
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
  const bend = (ACROSS - WIDTH) / 2;
  return `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}m-5 -4l5 4l-5 4`;
}

export async function graphTab({ ref, signal }) {
  const whole = await get(skillPath(ref, "graph"), {}, signal);
  const { nodes, edges } = nearest(whole, ref);
  if (!edges.length) return [empty("No dependencies", el("p", {}, "This version declares none, and no skill depends on it."))];
  const layout = columns(nodes, edges);
  const tallest = Math.max(...layout.map((column) => column.length));
  const places = new Map();
  layout.forEach((column, across) => {
    const top = Math.min(tallest - column.length, 8) / 2;
    column.forEach((node, down) => places.set(node.id, { x: MARGIN + across * ACROSS, y: MARGIN + (top + down) * DOWN }));
  });
  const drawing = svg(
    "svg",
    { role: "group", "aria-label": "Dependency graph" },
    ...edges.map((edge) => svg("path", { class: edge.cycle ? "failed" : "", d: curve(places.get(edge.from), places.get(edge.to)) })),
    ...nodes.map((node) => box(node, places.get(node.id), ref)),
  );
  drawing.style.width = `${(layout.length - 1) * ACROSS + WIDTH + 2 * MARGIN}px`;
  drawing.style.height = `${(tallest - 1) * DOWN + HEIGHT + 2 * MARGIN}px`;
  const key = el("p", "muted", "An arrow points at what is needed.", edges.some((edge) => edge.cycle) && " Red arrows form a cycle.");
  const cut = nodes.length < whole.nodes.length && notice("amber", `Only the nearest ${nodes.length} of ${count(whole.nodes.length, "node")} are drawn.`);
  return [cut, el("div", { class: "card graph", tabindex: 0 }, drawing), key];
}
