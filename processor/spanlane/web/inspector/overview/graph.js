// Agents and tools as a graph. A column holds those that runs reach in the same least number of steps.

import { failureRate, outcome } from "./figures.js";
import { svg, svgLink } from "./svg.js";
import { runsLink } from "./links.js";

/** @typedef {import("spanlane-api").paths["/api/map"]["get"]["responses"][200]["content"]["application/json"]} AgentMap */
/** @typedef {{x: number, y: number}} Point */

const [WIDTH, HEIGHT, COLUMN, ROW, MARGIN] = [176, 42, 290, 66, 12];
const NAME_LENGTH = 22;
const FAILING_SHARE = 0.2;
const CROWD = 12;
const MINOR_SHARE = 0.2;

/** @param {{runs: number, failed: number}} counts */
const tone = ({ runs, failed }) => (failed >= runs * FAILING_SHARE ? "red" : "");

/**
 * In a crowded graph, an arrow recedes if it is healthy and far less busy than another that shares a node with it.
 * @param {AgentMap["edges"][number]} edge
 * @param {AgentMap["edges"]} edges
 */
function isMinor(edge, edges) {
  const ends = [edge.source, edge.target];
  const neighbours = edges.filter((other) => ends.includes(other.source) || ends.includes(other.target));
  return edges.length > CROWD && !tone(edge) && neighbours.some((other) => edge.runs < other.runs * MINOR_SHARE);
}

/**
 * The top left corner of each node, by id.
 * @param {AgentMap["nodes"]} nodes
 * @param {AgentMap["edges"]} edges
 */
function layOut(nodes, edges) {
  /** @type {Map<string, Point>} */
  const places = new Map();
  /** @type {number[]} */
  const heights = [];
  const entries = edges.filter((edge) => !edges.some((other) => other.target === edge.source));
  for (const first of nodes.toSorted((a, b) => b.starts - a.starts)) {
    if (places.has(first.id)) continue;
    // A node that nothing leads to, such as a router in front of the usual first agent, goes on that agent's left.
    const entry = entries.find((edge) => edge.target === first.id)?.source ?? first.id;
    const queue = [{ id: entry, column: 0, highest: Math.max(0, ...heights) }];
    for (const { id, column, highest } of queue) {
      if (places.has(id)) continue;
      const row = Math.max(heights[column] ?? 0, highest);
      heights[column] = row + 1;
      places.set(id, { x: MARGIN + column * COLUMN, y: MARGIN + row * ROW });
      const onward = edges.filter((edge) => edge.source === id);
      queue.push(...onward.map((edge) => ({ id: edge.target, column: column + 1, highest: row })));
    }
  }
  return places;
}

/**
 * The four points of the Bézier curve between two nodes. Ways forward and ways back use different heights of a node.
 * @param {Point} from
 * @param {Point} to
 */
function curve(from, to) {
  const bend = (COLUMN - WIDTH) / 2;
  if (to.x > from.x) {
    const [y1, y2] = [from.y + 12, to.y + 12];
    return { xs: [from.x + WIDTH, from.x + WIDTH + bend, to.x - bend, to.x], ys: [y1, y1, y2, y2] };
  }
  if (to.x < from.x) {
    // A way back over several columns dips, so that it passes below the nodes between.
    const dip = from.x - to.x > COLUMN ? HEIGHT : 0;
    const [y1, y2] = [from.y + 32, to.y + 32];
    return { xs: [from.x, from.x - bend, to.x + WIDTH + bend, to.x + WIDTH], ys: [y1, y1 + dip, y2 + dip, y2] };
  }
  const x = from.x + WIDTH;
  const reach = x + (to.y > from.y ? 30 : 70) + Math.min(30, Math.abs(to.y - from.y) / 8);
  return { xs: [x, reach, reach, x], ys: [from.y + 26, from.y + 26, to.y + 20, to.y + 20] };
}

/**
 * @param {AgentMap["nodes"]} nodes
 * @param {AgentMap["edges"]} edges Only those between these nodes.
 * @param {string} filter
 */
export function graph(nodes, edges, filter) {
  const places = layOut(nodes, edges);
  const place = (/** @type {string} */ id) => /** @type {Point} */ (places.get(id));
  const names = new Map(nodes.map((node) => [node.id, node.name]));
  const most = Math.max(...edges.map((edge) => edge.runs));
  const middle = (/** @type {number[]} */ [a, b, c, d]) => (a + 3 * b + 3 * c + d) / 8;

  const ways = edges.map((edge) => {
    const { xs, ys } = curve(place(edge.source), place(edge.target));
    const d = `M${xs[0]},${ys[0]} C${xs[1]},${ys[1]} ${xs[2]},${ys[2]} ${xs[3]},${ys[3]}`;
    const back = xs[2] > xs[3] ? 9 : -9;
    // A level arrow would strike through its label, so the label goes above a way forward and below a way back.
    const aside = back < 0 ? -6 : 14;
    const lift = ys[0] === ys[3] ? aside : 4;
    return svgLink(
      runsLink(filter, edge.term),
      `${names.get(edge.source)} to ${names.get(edge.target)}: ${outcome(edge)}`,
      `edge ${isMinor(edge, edges) ? "minor" : tone(edge)}`,
      svg("path", { d, class: "reach" }),
      svg("path", { d, class: "way", "stroke-width": 1 + (4 * edge.runs) / most }),
      svg("path", { d: `M${xs[3]},${ys[3]} l${back},-5 v10 z`, class: "arrow" }),
      svg("text", { x: middle(xs), y: middle(ys) + lift }, edge.runs.toLocaleString("en") + (edge.failed ? ` · ${failureRate(edge)}` : "")),
    );
  });
  const boxes = nodes.map((node) => {
    const { x, y } = place(node.id);
    const name = node.name.length > NAME_LENGTH ? `${node.name.slice(0, NAME_LENGTH - 1)}…` : node.name;
    const box = svgLink(
      runsLink(filter, node.term),
      `${node.kind} ${node.name}: ${outcome(node)}`,
      `node ${node.kind} ${tone(node)}`,
      svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: node.kind === "agent" ? 18 : 4 }),
      svg("text", { x: x + WIDTH / 2, y: y + 18, class: "name" }, name),
      svg("text", { x: x + WIDTH / 2, y: y + 33 }, outcome(node)),
    );
    const own = ways.filter((_, n) => edges[n].source === node.id || edges[n].target === node.id);
    box.onpointerenter = box.onfocus = () => own.forEach((way) => way.classList.add("picked"));
    box.onpointerleave = box.onblur = () => own.forEach((way) => way.classList.remove("picked"));
    return box;
  });
  const corners = [...places.values()];
  const width = Math.max(...corners.map(({ x }) => x)) + COLUMN;
  const height = Math.max(...corners.map(({ y }) => y)) + ROW;
  return svg("svg", { class: "graph", width, height, role: "group", "aria-label": "Agents and tools" }, ...ways, ...boxes);
}
