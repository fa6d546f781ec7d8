"""Alert rules, in Grafana's provisioning format. The SDK's builders make its API's format, which differs."""

from dashboards.sql import ERROR_RATE, NOT_A_TEST, SOURCE, Query

_FINISHED = f"spanlane.runs WHERE $__timeFilter(received_at) AND {NOT_A_TEST} AND status IN ('ok', 'error')"
_STEPS = (
    f"spanlane.steps WHERE $__timeFilter(ended_at) AND run_started_at >= $__fromTime - INTERVAL 1 DAY AND {NOT_A_TEST}"
)


def _rule(
    name: str, summary: str, sql: str, test: tuple[str, float], minutes: int, panel: tuple[str, int]
) -> dict[str, object]:
    """Each row is one alert: its text columns are the labels, and its one number meets the threshold."""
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
        "annotations": {"summary": summary, "__dashboardUid__": f"spanlane-{panel[0]}", "__panelId__": str(panel[1])},
        "dashboardUid": f"spanlane-{panel[0]}",
        "panelId": panel[1],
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
            ("overview", 8),
        ),
        _rule(
            "latency",
            "An app's 95th percentile run took over a minute.",
            f"SELECT app, quantile(0.95)(duration_ms) AS value FROM {_FINISHED} GROUP BY app HAVING count() >= 5",
            ("gt", 60_000),
            10,
            ("overview", 4),
        ),
        _rule(
            "spend",
            "An app spent over 10 US dollars in an hour.",
            f"SELECT app, sum(cost_usd) AS value FROM {_STEPS} GROUP BY app HAVING value IS NOT NULL",
            ("gt", 10),
            60,
            ("cost", 2),
        ),
        _rule(
            "failing-tool",
            "Over a quarter of a tool's calls failed in 10 minutes.",
            f"""SELECT app, ifNull(tool, name) AS tool_name, {ERROR_RATE} AS value FROM {_STEPS} AND kind = 'tool'
            GROUP BY app, tool_name HAVING countIf(status = 'error') >= 3""",
            ("gt", 0.25),
            10,
            ("overview", 8),
        ),
        _rule(
            "silence",
            "No run has had a new span for 30 minutes.",
            f"SELECT count() AS value FROM spanlane.runs WHERE $__timeFilter(received_at) AND {NOT_A_TEST}",
            ("lt", 1),
            30,
            ("pipeline", 1),
        ),
    ]
    return {"apiVersion": 1, "groups": [{"name": "spanlane", "folder": "spanlane", "interval": "1m", "rules": rules}]}
