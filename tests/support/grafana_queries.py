"""The SQL that Grafana would send for the shipped dashboards and alerts. The benchmark uses it too."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any
from urllib.parse import quote

SHIPPED = files("spanlane") / "grafana"


@dataclass(frozen=True)
class Query:
    board: str
    """The dashboard's file name without `.json`, or `alerts`."""
    title: str
    ref_id: str
    kind: str
    """The panel's type, `variable`, `annotation` or `alert`."""
    sql: str
    owner: dict[str, Any]
    """The JSON of the panel, variable, annotation or rule."""

    @property
    def name(self) -> str:
        return f"{self.board}: {self.title}" + ("" if self.ref_id == "A" else f", {self.ref_id}")


def dashboards() -> dict[str, Any]:
    paths = sorted((SHIPPED / "json").iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".json"): json.loads(path.read_bytes()) for path in paths}


def panels(dashboard: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for panel in dashboard["panels"]:
        yield from panel["panels"] if panel["type"] == "row" else [panel]


def expand(sql: str, variables: dict[str, str], start: int, end: int, interval: int = 60) -> str:
    """Variables first, as in the browser, then the data source's macros. Any other use of `$` is an error."""
    sql = re.sub(r"\$\{(\w+):percentencode\}", lambda found: quote(variables[found[1]], safe=""), sql)
    sql = re.sub(r"\$__timeFilter\((\w+)\)", r"\1 >= $__fromTime AND \1 <= $__toTime", sql)
    sql = re.sub(r"\$__timeInterval\((\w+)\)", rf"toStartOfInterval(toDateTime(\1), INTERVAL {interval} second)", sql)
    sql = sql.replace("$__fromTime", f"toDateTime({start})").replace("$__toTime", f"toDateTime({end})")
    if "$" in sql:
        raise ValueError(f"An unknown macro or an unescaped variable: {sql[sql.index('$') :][:40]}")
    return sql


def all_queries(run_id: str, start: int | None = None, end: int | None = None, **chosen: str) -> list[Query]:
    """Every variable, annotation, panel and alert query.

    `start` and `end` are the time picker in epoch seconds, by default the last day. Alerts are evaluated at `end`.
    A variable that is not chosen has its default.
    """
    end = int(time.time()) + 1 if end is None else end
    start = end - 86400 if start is None else start
    queries = []
    for board, dashboard in dashboards().items():
        declared = dashboard["templating"]["list"]
        values = {v["name"]: v["allValue"] if v["type"] == "query" else v["query"] for v in declared}
        values |= {name: text for name, text in (chosen | {"run_id": run_id}).items() if name in values}
        for variable in declared:
            if variable["type"] == "query":
                sql = expand(variable["query"], values, start, end)
                queries.append(Query(board, f"variable {variable['name']}", "A", "variable", sql, variable))
        for marks in dashboard["annotations"].get("list", ()):
            sql = expand(marks["target"]["rawSql"], values, start, end)
            queries.append(Query(board, f"annotation {marks['name']}", "A", "annotation", sql, marks))
        for panel in panels(dashboard):
            interval = max(60, (end - start) // panel.get("maxDataPoints", 1000))
            for target in panel["targets"]:
                sql = expand(target["rawSql"], values, start, end, interval)
                queries.append(Query(board, panel["title"], target["refId"], panel["type"], sql, panel))
    for group in json.loads((SHIPPED / "alerts.json").read_bytes())["groups"]:
        for rule in group["rules"]:
            data = rule["data"][0]
            sql = expand(data["model"]["rawSql"], {}, end - data["relativeTimeRange"]["from"], end)
            queries.append(Query("alerts", rule["uid"], "A", "alert", sql, rule))
    return queries
