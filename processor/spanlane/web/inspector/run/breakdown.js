// Where the time and the money went, and the critical path.

import { el } from "../../dom.js";
import { duration } from "../../format.js";
import { failure, number, table, tokens, totalCost } from "../ui.js";
import { inTurn } from "./state.js";

const figures = (...values) => values.map((value) => el("td", "number", value));
const right = (...titles) => titles.map((title) => [title, "number"]);

function bar(kind, from, width) {
  const node = el("i", `bar ${kind}`);
  node.style.setProperty("--from", `${100 * from}%`);
  node.style.width = `${100 * width}%`;
  return el("td", "plot", el("span", "track", node));
}

function draw(state, data) {
  const link = (name, span, title) => {
    const node = el("button", { type: "button", class: "clip", title }, name);
    node.onclick = () => state.select(span);
    return el("td", {}, node);
  };
  const shares = (title, kind, unnamed, rows) => {
    const lines = rows.map((row) =>
      el(
        "tr",
        {},
        link(row.name ?? unnamed, row.slowest_span_id, "Show its slowest step"),
        bar(kind, 0, row.time_ms / (rows[0].time_ms || 1)),
        ...figures(number(row.calls), duration(row.time_ms), duration(row.critical_ms), tokens(row), totalCost(row)),
      ),
    );
    const columns = [[title], ["", "plot"], ...right("Calls", "Time", "Critical", "Tokens", "Cost")];
    return rows.length > 0 && table("run-shares", columns, el("tbody", {}, ...lines));
  };
  const whole = data.duration_ms || 1;
  const path = data.critical_path.map((step) =>
    el(
      "tr",
      {},
      link(step.name || "(unnamed)", step.span_id, step.agent),
      bar(step.kind, step.start_ms / whole, step.critical_ms / whole),
      ...figures(duration(step.critical_ms), `${((100 * step.critical_ms) / whole).toFixed(1)}%`),
    ),
  );
  const some = data.critical_steps > path.length ? ` These are the longest ${path.length} of ${number(data.critical_steps)}.` : "";
  return el(
    "div",
    "run-breakdown",
    shares("Agent", "agent", "(outside any agent)", data.agents),
    shares("Model", "llm", "(unknown model)", data.models),
    shares("Tool", "tool", "(unnamed)", data.tools),
    el("div", {}, el("h2", {}, "Critical path"), el("span", "muted", `The steps that the run waited for.${some}`)),
    table("run-path", [["Step"], ["", "plot"], ...right("Time", "Share")], el("tbody", {}, ...path)),
  );
}

export default async function (state) {
  const node = el("div", "run-scroll");
  let latest;
  const load = inTurn(async () => {
    const shown = await state.get("/breakdown").then((data) => draw(state, data), (error) => failure(error, load));
    node.replaceChildren(shown);
  });
  state.watch(["run", "tab"], () => {
    if (state.query.get("tab") === "breakdown") latest = load();
  });
  await latest;
  return node;
}
