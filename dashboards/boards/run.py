"""One run. No query here reads the time picker."""

from grafana_foundation_sdk.builders.dashboard import Panel, Row
from grafana_foundation_sdk.models.dashboard import Dashboard, GridPos
from spanlane.common.finding_kinds import ABOUT_THE_AGENT

from dashboards import kit, lanes, links
from dashboards.lanes import THIS_RUN
from dashboards.sql import Query, link_range, value

_MAX_ROWS, _MAX_NODES = 2000, 200
_STEP = links.inspector(links.RUN_ID, links.cell("span_id"))
_EVENT_COLOURS = {
    "classification": "light-purple",
    "routing": "yellow",
    "agent_start": "blue",
    "agent_end": "super-light-blue",
    "tool_result": "green",
    "handoff": "orange",
    "data_sharing": "dark-purple",
    "error": "red",
}


def _summary() -> Panel:
    sql = f"""
        SELECT name AS Name, status AS Status, app AS App, started_at AS Started, duration_ms AS Duration,
            span_count AS Spans, llm_calls AS `Model calls`, tool_calls AS `Tool calls`, cost_usd AS Cost,
            unpriced_calls AS `Unpriced calls`,
            input_summary AS Input, coalesce(error, output_summary) AS Outcome,
            {link_range("started_at", "duration_ms")}
        FROM spanlane.all_runs WHERE {THIS_RUN}"""
    onward = {"Name": [links.inspector(links.RUN_ID)], "Started": [links.run(links.RUN_ID, "Fit the time picker")]}
    made = kit.table("Run", sql, onward, {"Duration": "ms", "Cost": "currencyUSD"}, height=4)
    return kit.coloured(made, "Status", kit.STATUS_COLOURS)


def _failures() -> Panel:
    sql = f"""
        SELECT coalesce(tool, model, name) AS Step, kind AS Kind, agent AS Agent, error AS Error, span_id
        FROM spanlane.all_steps WHERE {THIS_RUN} AND status = 'error'
        ORDER BY kind != 'tool', ended_at, span_id LIMIT 100"""
    return kit.table("Failed steps (up to 100, tools first)", sql, {"Step": [_STEP]}, {}, width=14, height=6)


def _findings() -> Panel:
    sql = f"""
        SELECT found.kind AS Finding, if(found.kind IN {ABOUT_THE_AGENT}, 'the agent', 'the data') AS About,
            found.message AS Message, found.span_id AS span_id
        FROM (SELECT arrayJoin(findings) AS found FROM spanlane.all_runs WHERE {THIS_RUN})"""
    return kit.table("Findings", sql, {"Finding": [_STEP]}, {}, width=10, height=6)


def _events() -> Panel:
    sql = f"""
        SELECT position AS `#`, dateDiff('microsecond', run_started_at, time) / 1000 AS At, debug_type AS Type,
            agent AS Agent, data AS Data, inferred AS Inferred, span_id
        FROM spanlane.debug_events WHERE {THIS_RUN} AND position <= {_MAX_ROWS} ORDER BY position"""
    made = kit.table(
        f"Debug events (the first {_MAX_ROWS:,})", sql, {"Type": [_STEP]}, {"At": "ms"}, width=14, height=14
    )
    return kit.coloured(made, "Type", _EVENT_COLOURS)


def _graph() -> Panel:
    # Nodes and edges come from one list of ties, because an edge to a missing node breaks the panel.
    # A turn ties its agent to its parent, if it has one.
    ties = f"""
        SELECT source, target, tie, count() AS times, countIf(failed) AS failures FROM (
            SELECT ifNull(parent_agent, '') AS source, agent AS target, 'nested call' AS tie, status = 'error' AS failed
            FROM spanlane.agent_runs WHERE {THIS_RUN}
            UNION ALL
            SELECT JSONExtractString(data, 'from_agent'), JSONExtractString(data, 'to_agent'),
                replaceAll(debug_type, '_', ' '), false
            FROM spanlane.debug_events WHERE {THIS_RUN} AND debug_type IN ('handoff', 'data_sharing'))
        GROUP BY source, target, tie ORDER BY times DESC, source, target, tie LIMIT {_MAX_NODES}"""
    nodes = f"""
        SELECT id, id AS title, concat('turns: ', toString(sumIf(times, own))) AS mainstat,
            sumIf(failures, own) / greatest(sumIf(times, own), 1) AS arc__failed, 1 - arc__failed AS arc__other
        FROM ({ties}) ARRAY JOIN [source, target] AS id, [false, tie = 'nested call'] AS own
        WHERE id != '' GROUP BY id ORDER BY id"""
    edges = f"""
        SELECT toJSONString([source, target]) AS id, source, target,
            arrayStringConcat(arraySort(groupArray(concat(tie, ' ×', toString(times)))), ', ') AS mainstat
        FROM ({ties}) WHERE source != '' AND target != '' GROUP BY source, target ORDER BY id"""
    title = f"Handoffs, nested calls and data sharing (up to {_MAX_NODES})"
    made = kit.panel("nodeGraph", title, Query(nodes, "nodes"), Query(edges, "edges"), width=10, height=14)
    # Links are the only override that this panel reads.
    arcs = [{"field": "arc__failed", "color": "red"}, {"field": "arc__other", "color": "green"}]
    made.options({"nodes": {"arcs": arcs}})
    return made.override_by_name("id", kit.settings({"links": [links.inspector(links.RUN_ID).build()]}))


def _waterfall() -> Panel:
    tags = ", ".join(
        f"map('key', '{column}', 'value', ifNull(toString({column}), ''))"
        for column in ("kind", "model", "tool", "input_tokens", "output_tokens", "cost_usd")
    )
    # This panel reads no overrides, and so no data links, but it shows a tag that holds a URL as a link.
    step = f"concat({value('spanlane_url')}, '/#/runs/', run_id, '?span=', span_id)"
    tags = f"map('key', 'inspect', 'value', {step}), {tags}"
    sql = f"""
        SELECT run_id AS traceID, span_id AS spanID, ifNull(parent_span_id, '') AS parentSpanID,
            toString(name) AS operationName, toString(ifNull(agent, app)) AS serviceName,
            toUnixTimestamp64Micro(started_at) / 1000 AS startTime, duration_ms AS duration,
            arrayFilter(tag -> tag['value'] != '', [{tags}]) AS tags,
            [map('key', 'app', 'value', toString(app))] AS serviceTags,
            if(status = 'error', 2, 0) AS statusCode, ifNull(error, '') AS statusMessage
        FROM spanlane.all_steps WHERE {THIS_RUN} ORDER BY started_at, duration_ms DESC LIMIT {_MAX_ROWS}"""
    made = kit.panel("traces", f"Trace (the first {_MAX_ROWS:,} spans)", Query(sql, kind="traces"), height=18)
    return made.description("To inspect a step, open its attributes and follow the one named inspect.")


def build() -> Dashboard:
    panels = [_summary(), lanes.from_the_start(), _failures(), _findings(), _events(), _graph(), _waterfall()]
    clock = lanes.on_the_clock().id(100).grid_pos(GridPos(x=0, y=57, w=24, h=14))
    extra = Row("On the clock: follows the time picker, which a click on the run's start fits").with_panel(clock)
    onward = [links.inspector(links.RUN_ID), links.langfuse(links.RUN_ID)]
    return kit.board("run", "Run", [kit.text_box("run_id", "Run id")], [*panels, extra], onward)
