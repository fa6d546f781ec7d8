"""Alert rules, in Grafana's provisioning format. The SDK's builders make its API's format, which differs."""

from grafana_foundation_sdk.models.dashboard import Dashboard, Panel

from dashboards.boards import cost, overview, pipeline, releases
from dashboards.sql import ERROR_RATE, NOT_A_TEST, SOURCE, Query

_FINISHED = f"spanlane.runs WHERE $__timeFilter(received_at) AND {NOT_A_TEST} AND status IN ('ok', 'error')"
_STEPS = (
    f"spanlane.steps WHERE $__timeFilter(ended_at) AND run_started_at >= $__fromTime - INTERVAL 1 DAY AND {NOT_A_TEST}"
)

# A run that is still going is left out, since its next spans may change its problems.
_NEW_PROBLEMS = f"""
    SELECT app, id AS problem, title, runs AS value FROM spanlane.problems WHERE state = 'open' AND id IN (
        SELECT arrayJoin(problems) AS problem_id FROM spanlane.runs WHERE {NOT_A_TEST} AND status != 'running'
        GROUP BY problem_id HAVING min(received_at) >= $__fromTime AND min(received_at) <= $__toTime)
    ORDER BY value DESC, problem LIMIT 100"""
# A score for which lower is better is negated. Any move from a mean of 0 counts as a change of 100%.
_SCORE_FALLS = f"""
    WITH time >= $__fromTime AS is_recent, avgIf(given, NOT is_recent) AS usual, avgIf(given, is_recent) AS recent
    SELECT app, name AS score, if(usual = 0, -sign(recent), (usual - recent) / abs(usual)) AS value FROM (
        SELECT app, name, time, assumeNotNull(value) * if(lower_is_better, -1, 1) AS given FROM spanlane.scores
        WHERE value IS NOT NULL AND time >= $__fromTime - INTERVAL 1 DAY AND time <= $__toTime
            AND run_started_at >= $__fromTime - INTERVAL 2 DAY AND {NOT_A_TEST})
    GROUP BY app, score HAVING countIf(is_recent) >= 10 AND countIf(NOT is_recent) >= 10"""


def _rule(
    name: str, summary: str, sql: str, test: tuple[str, float], minutes: int, panel: tuple[Dashboard, str]
) -> dict[str, object]:
    """Each row is one alert: its text columns are the labels, and its one number meets the threshold.

    `panel` is the dashboard that shows the trouble, and the start of a panel's title there.
    """
    board, title = panel
    [panel_id] = [
        each.id_val for each in board.panels or () if isinstance(each, Panel) and str(each.title).startswith(title)
    ]
    threshold = {"refId": "B", "type": "threshold", "expression": "A"}
    conditions = [{"evaluator": {"type": test[0], "params": [test[1]]}}]
    window = {"from": minutes * 60, "to": 0}
    return {
        "uid": f"spanlane-{name}",
        "title": f"spanlane: {name.replace('-', ' ')}",
        "condition": "B",
        "for": "2m",
        "noDataState": "OK",
        "execErrState": "Error",
        "labels": {"source": "spanlane"},
        "annotations": {"summary": summary, "__dashboardUid__": board.uid, "__panelId__": str(panel_id)},
        "dashboardUid": board.uid,
        "panelId": panel_id,
        "data": [
            {"refId": "A", "datasourceUid": SOURCE.uid, "relativeTimeRange": window, "model": Query(sql)},
            {"refId": "B", "datasourceUid": "__expr__", "model": threshold | {"conditions": conditions}},
        ],
    }


def build() -> dict[str, object]:
    rules = [
        _rule(
            "error-rate",
            "Over 10% of an app's runs failed in 10 minutes.",
            f"SELECT app, {ERROR_RATE} AS value FROM {_FINISHED} GROUP BY app HAVING count() >= 5",
            ("gt", 0.1),
            10,
            (overview.build(), "Error rate"),
        ),
        _rule(
            "latency",
            "An app's 95th percentile run took over a minute.",
            f"SELECT app, quantile(0.95)(duration_ms) AS value FROM {_FINISHED} GROUP BY app HAVING count() >= 5",
            ("gt", 60_000),
            10,
            (overview.build(), "Latency"),
        ),
        _rule(
            "spend",
            "An app spent over 10 US dollars in an hour.",
            f"SELECT app, sum(cost_usd) AS value FROM {_STEPS} GROUP BY app HAVING value IS NOT NULL",
            ("gt", 10),
            60,
            (cost.build(), "Spend by app"),
        ),
        _rule(
            "failing-tool",
            "Over a quarter of a tool's calls failed in 10 minutes.",
            f"""SELECT app, ifNull(tool, name) AS tool_name, {ERROR_RATE} AS value FROM {_STEPS} AND kind = 'tool'
            GROUP BY app, tool_name HAVING countIf(status = 'error') >= 3""",
            ("gt", 0.25),
            10,
            (overview.build(), "Failed tool calls"),
        ),
        _rule(
            "silence",
            "No run has had a new span for 30 minutes.",
            f"SELECT count() AS value FROM spanlane.runs WHERE $__timeFilter(received_at) AND {NOT_A_TEST}",
            ("lt", 1),
            30,
            (pipeline.build(), "Spans received"),
        ),
        _rule(
            "new-problem",
            "A problem was seen for the first time in the last 30 minutes.",
            _NEW_PROBLEMS,
            ("gt", 0),
            30,
            (overview.build(), "Top problems"),
        ),
        _rule(
            "falling-score",
            "A score's mean over an hour is over a fifth worse than its mean over the day before.",
            _SCORE_FALLS,
            ("gt", 0.2),
            60,
            (releases.build(), "Scores by release"),
        ),
        _rule(
            "user-spend",
            "One user spent over 5 US dollars in an app in an hour.",
            f"""SELECT app, assumeNotNull(user_id) AS user, sum(cost_usd) AS value FROM {_STEPS} AND user_id != ''
            GROUP BY app, user HAVING value IS NOT NULL ORDER BY value DESC, app, user LIMIT 100""",
            ("gt", 5),
            60,
            (cost.build(), "Spend of the top"),
        ),
    ]
    return {"apiVersion": 1, "groups": [{"name": "spanlane", "folder": "spanlane", "interval": "1m", "rules": rules}]}
