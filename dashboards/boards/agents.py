"""Agents and tools across runs."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import kit, links
from dashboards.sql import ERROR_RATE, link_choice, link_range, scope

_AGENTS, _TOOLS = scope("run_started_at", "agent"), scope("run_started_at", "agent", "tool")
_UNITS = {"Calls": "short", "Failures": "short", "Failure rate": "percentunit", "p50": "ms", "p95": "ms"}


def _league(name: str, source: str) -> str:
    return f"""
        SELECT {name.lower()} AS {name}, count() AS Calls, countIf(status = 'error') AS Failures,
            {ERROR_RATE} AS `Failure rate`, quantileIf(0.5)(toNullable(duration_ms), status IN ('ok', 'error')) AS p50,
            quantileIf(0.95)(toNullable(duration_ms), status IN ('ok', 'error')) AS p95,
            {link_choice(name.lower(), name)}
        FROM spanlane.{source} GROUP BY {name} ORDER BY Failures DESC, Calls DESC, {name} LIMIT 200"""


def build() -> Dashboard:
    agents = _league("Agent", f"agent_runs WHERE {_AGENTS}")
    tools = _league("Tool", f"steps WHERE kind = 'tool' AND {_TOOLS}")
    to_runs = {"Agent": [links.runs(agent=links.cell("link_agent"))]}
    to_calls = {"Tool": [links.filtered("Show its calls", "agents", tool=links.cell("link_tool"))]}
    failing = f"""
        SELECT $__timeInterval(run_started_at) AS time, ifNull(tool, name) AS failing,
            {link_choice("tool", "tool")}, count() AS failures
        FROM spanlane.steps WHERE kind = 'tool' AND status = 'error' AND {_TOOLS}
        GROUP BY time, failing, link_tool ORDER BY time, failing"""
    to_failing = links.filtered("Show its calls", "agents", tool=links.label("link_tool"))
    handoffs = f"""
        SELECT agent AS Source, JSONExtractString(data, 'to_agent') AS Target, count() AS Handoffs,
            {link_choice("source", "Source")}, {link_choice("target", "Target")}
        FROM spanlane.debug_events WHERE debug_type = 'handoff' AND {_AGENTS}
        GROUP BY Source, Target ORDER BY Handoffs DESC, Source, Target LIMIT 200"""
    to_either = {side: [links.runs(agent=links.cell(f"link_{side.lower()}"))] for side in ("Source", "Target")}
    slow_turns = f"""
        SELECT started_at AS Started, agent AS Agent, status AS Status, duration_ms AS Duration, run_id, span_id,
            {link_range("started_at", "duration_ms")}
        FROM spanlane.agent_runs WHERE {_AGENTS} ORDER BY duration_ms DESC LIMIT 100"""
    to_turn = {"Agent": [links.inspector(links.cell("run_id"), links.cell("span_id"))], "run_id": [links.run()]}
    panels = [
        kit.table("Agents (the 200 most failing)", agents, to_runs, _UNITS, width=12),
        kit.table("Tools (the 200 most failing)", tools, to_calls, _UNITS, width=12),
        kit.table(
            "Who hands off to whom (the top 200)", handoffs, to_either, {"Handoffs": "short"}, width=12, height=8
        ),
        kit.series("Tool failures", failing, "short", to_failing, by="failing", bars=True, width=12),
        kit.tool_calls("Failed tool calls (the latest 100)", f"status = 'error' AND {_TOOLS}", "started_at DESC"),
        kit.tool_calls("Tool calls (the 100 slowest)", _TOOLS, "duration_ms DESC"),
        kit.table("Agent turns (the 100 slowest)", slow_turns, to_turn, {"Duration": "ms"}),
    ]
    choices = [kit.choice("agent", "arrayJoin(agents)"), kit.choice("tool", "arrayJoin(tools)")]
    return kit.board(
        "agents", "Agents and tools", [*kit.scope_choices(), *choices], panels, marks=[kit.release_marks()]
    )
