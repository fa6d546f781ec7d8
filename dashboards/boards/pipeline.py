"""spanlane itself. It counts all traffic, test runs too, because all of it is load."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import kit, links

_OVERVIEW = "/d/spanlane-overview?${__url_time_range}"


def _arrivals(column: str) -> str:
    return f"""
        SELECT $__timeInterval(minute) AS time, app, sum({column}) AS value
        FROM spanlane.arrivals WHERE $__timeFilter(minute) GROUP BY time, app ORDER BY time, app"""


def build() -> Dashboard:
    runs = links.link("Show the runs", _OVERVIEW)
    its_runs = links.link("Show its runs", f"{_OVERVIEW}&var-app={links.label('app')}")
    lag = """
        WITH dateDiff('microsecond', received_at, assembled_at) / 1000 AS lag
        SELECT $__timeInterval(received_at) AS time, quantile(0.5)(lag) AS p50, quantile(0.95)(lag) AS p95,
            max(lag) AS max
        FROM spanlane.all_runs WHERE $__timeFilter(received_at) GROUP BY time ORDER BY time"""
    storage = """
        SELECT name AS Table, rows AS Rows, disk_bytes AS `On disk`, uncompressed_bytes AS Uncompressed, parts AS Parts
        FROM spanlane.storage ORDER BY disk_bytes DESC"""
    sizes = {"Rows": "short", "On disk": "bytes", "Uncompressed": "bytes"}
    left_out = """
        SELECT app AS App, name AS Name, count() AS Traces, argMax(run_id, started_at) AS run_id
        FROM spanlane.all_runs WHERE $__timeFilter(started_at) AND NOT has_ai_step
        GROUP BY App, Name ORDER BY Traces DESC, App, Name LIMIT 100"""
    latest = {"run_id": [links.inspector(links.cell("run_id"))]}
    panels = [
        kit.series("Spans received", _arrivals("spans"), "short", its_runs, by="app", bars=True, width=12),
        kit.series("Bytes received", _arrivals("bytes"), "bytes", its_runs, by="app", bars=True, width=12),
        kit.series("Lag", lag, "ms", runs, width=12).description(
            "From a run's last arrival until it was assembled. A rebuild assembles old runs anew, and shows as lag."
        ),
        kit.table("Storage now", storage, {"Table": [runs]}, sizes, width=12, height=8),
        kit.table("Traces with no AI step (the top 100 names)", left_out, latest, {"Traces": "short"}).description(
            "Other dashboards and the alerts leave these out. One may be from a framework that isn't recognized."
        ),
    ]
    return kit.board("pipeline", "Pipeline", [], panels)
