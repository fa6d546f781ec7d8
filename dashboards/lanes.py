"""The swim lanes of one run. The views say who ran inside whom; this SQL only orders bars and packs them into rows."""

from grafana_foundation_sdk.builders.dashboard import FieldColor, Panel
from grafana_foundation_sdk.models.dashboard import FieldColorModeId

from dashboards import links
from dashboards.kit import fixed, legend, panel, settings, transformation
from dashboards.sql import Query, value

MAX_TURNS, MAX_CALLS = 100, 300
THIS_RUN = f"run_id = {value('run_id')}"

_TONES = {"agent": "blue", "llm": "purple", "embedding": "purple", "tool": "green", "failed": "red"}
_BOUND = f"the first {MAX_TURNS} turns and {MAX_CALLS} of their calls, failures first"

# Whole milliseconds, and at least one, so that an instant is still a bar.
_EDGES = "toUnixTimestamp64Milli(started_at) AS t0, greatest(toUnixTimestamp64Milli(ended_at), t0 + 1) AS t1"


def _packed(source: str, columns: str, group: str, slot: str) -> str:
    """Adds `slot`: the first row of its group that is free when the bar starts. `columns` begins with t0 and t1."""
    busy = "arrayMap(p -> p.1, arrayFilter(p -> p.2 > b.1, placed))"
    free = f"toUInt64(arrayFirst(n -> NOT has({busy}, n), range(length({busy}) + 1)))"
    unpacked = ", ".join(f"item.{n} AS {name}" for n, name in enumerate(columns.split(", "), 1))
    return f"""
        SELECT {group}, {unpacked}, place.1 AS {slot} FROM (
            SELECT {group}, arraySort(groupArray(({columns}))) AS items FROM ({source}) GROUP BY {group}
        ) ARRAY JOIN items AS item, arrayFold((placed, b) -> arrayPushBack(placed, ({free}, b.2)),
            items, CAST([], 'Array(Tuple(UInt64, Int64))')) AS place"""


# An agent has one lane under each chain of callers. `branch` ranks every link of that chain by its first turn.
_TURNS = f"""
    SELECT arrayMap(n -> indexOf(chains, arraySlice(chain, 1, n)), arrayEnumerate(chain)) AS branch,
        turn.1 AS t0, turn.3 AS t1, turn.2 AS number, turn.4 AS who, turn.5 AS span, turn.6 AS outcome
    FROM (
        SELECT turns, arrayMap(t -> arrayMap(n -> names[n], arrayFold(
            (up, _) -> arrayPushFront(up, parents[up[1]]), range(t.7), [t.2])), turns) AS chains
        FROM (
            SELECT arraySort(groupArray((t0, agent_run, t1, agent, span_id, status, depth))) AS turns,
                CAST(groupArray((agent_run, agent)), 'Map(UInt32, String)') AS names,
                CAST(groupArray((agent_run, ifNull(parent_run, agent_run))), 'Map(UInt32, UInt32)') AS parents
            FROM (
                SELECT agent_run, parent_run, agent, span_id, status, depth, {_EDGES}
                FROM spanlane.agent_runs WHERE {THIS_RUN} AND agent_run < {MAX_TURNS})))
    ARRAY JOIN turns AS turn, chains AS chain"""

_CALLS = f"""
    SELECT CAST([], 'Array(UInt64)') AS branch, toUInt64(0) AS turn_row, 'no agent' AS who,
        ifNull(toInt64(agent_run), -1) AS number, {_EDGES}, span_id AS span, status AS outcome,
        kind AS sort, coalesce(if(kind = 'tool', tool, model), name) AS what
    FROM spanlane.steps WHERE {THIS_RUN} AND kind IN ('llm', 'embedding', 'tool') AND number < {MAX_TURNS}
    ORDER BY status != 'error', started_at, span_id LIMIT {MAX_CALLS}"""

# Each call takes the lane of its turn.
_PLACED = f"""
    SELECT max(branch) OVER own AS lane_branch, max(turn_row) OVER own AS lane_row, sort != 'agent' AS is_call,
        argMin(who, is_call) OVER own AS owner, t0, t1, span, what, if(outcome = 'error', 'failed', sort) AS tone
    FROM (
        SELECT branch, turn_row, who, toInt64(number) AS number, t0, t1, span, outcome, 'agent' AS sort, who AS what
        FROM ({_packed(_TURNS, "t0, t1, number, who, span, outcome", "branch", "turn_row")})
        UNION ALL SELECT * FROM ({_CALLS}))
    WINDOW own AS (PARTITION BY number)"""

# Rows are numbered because Grafana tells them apart by their text alone.
_BARS = f"""
    SELECT dense_rank() OVER (ORDER BY lane_branch, lane_row, is_call, call_row) AS line,
        concat(toString(line), '  ', repeat('└─ ', greatest(length(lane_branch), 1) - 1), owner,
            if(is_call, ' · calls', '')) AS lane, t0, t1, span, what, tone
    FROM ({_packed(_PLACED, "t0, t1, span, what, tone, owner", "lane_branch, lane_row, is_call", "call_row")})"""


def from_the_start() -> Panel:
    """A stacked bar chart, because every core panel with a time axis takes its range from the time picker.

    Each bar becomes two series: an invisible one for the gap before it, and its own.
    """
    sql = f"""
        SELECT toString(row_number() OVER (ORDER BY line, t0)) AS n, lane, what AS bar, span, tone,
            t0 - greatest(lagInFrame(t1) OVER (PARTITION BY line ORDER BY t0), min(t0) OVER ()) AS gap, t1 - t0 AS took
        FROM ({_BARS}) ORDER BY line, t0"""
    made = panel("barchart", f"Swim lanes ({_BOUND})", Query(sql), height=14).unit("ms").min(0)
    made.description("Time since the first bar. Blue is an agent, purple a model, green a tool and red a failure.")
    made.with_transformation(transformation("partitionByValues", fields=["n", "bar", "span", "tone"], keepFields=False))
    made.with_transformation(transformation("joinByField", byField="lane", mode="outer"))
    layout = {"orientation": "horizontal", "stacking": "normal", "xField": "lane", "showValue": "never"}
    made.options(layout | {"legend": legend(shown=False), "tooltip": {"mode": "single", "sort": "none"}})
    made.custom({"fillOpacity": 70, "lineWidth": 1}).color_scheme(FieldColor().mode(FieldColorModeId.FIXED))
    # Labels are sorted in a series' name, so `tone` ends it, whatever the bar is called.
    for tone, colour in _TONES.items():
        made.override_by_regexp(f'/^took [^]*tone="{tone}"}}$/', settings(fixed(colour)))
    hidden_from = {"tooltip": True, "legend": True, "viz": False}
    unseen = {"custom.fillOpacity": 0, "custom.lineWidth": 0, "custom.hideFrom": hidden_from}
    made.override_by_regexp("/^gap /", settings(fixed("transparent") | unseen))
    step = links.inspector(links.RUN_ID, links.label("span")).build()
    return made.override_by_regexp("/^took /", settings({"links": [step], "displayName": "${__field.labels.bar}"}))


def on_the_clock() -> Panel:
    """The same bars with names on them and a zoom, at the price of following the time picker."""
    sql = f"""
        SELECT fromUnixTimestamp64Milli(t0, 'UTC') AS start, fromUnixTimestamp64Milli(t1, 'UTC') AS end, lane,
            concat(tone, ': ', what) AS state
        FROM ({_BARS}) ORDER BY line, t0"""
    made = panel("state-timeline", f"Swim lanes on the clock ({_BOUND})", Query(sql), height=14)
    made.with_transformation(transformation("partitionByValues", fields=["lane"], keepFields=False))
    made.options({"mergeValues": False, "showValue": "auto", "rowHeight": 0.8, "legend": legend(shown=False)})
    colours = [
        {"type": "regex", "options": {"pattern": f"/^{tone}: ([^]*)$/", "result": {"text": "$1", "color": colour}}}
        for tone, colour in _TONES.items()
    ]
    made.override_by_field_type("string", settings({"displayName": "${__field.labels.lane}", "mappings": colours}))
    return made.data_links([links.inspector(links.RUN_ID)])
