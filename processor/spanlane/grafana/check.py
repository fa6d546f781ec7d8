"""Checking, through a Grafana's HTTP API, that all that spanlane gave it is there and answers. Nothing is changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import quote

import httpx

from spanlane.grafana import bundle
from spanlane.grafana.api import RULES, GrafanaError, NoAnswerError, call, require_plugin
from spanlane.grafana.bundle import PASSWORD_VARIABLE, PLUGIN, UID, Json

_OLDEST = 11, 6
_PROVISION = "Run `spanlane grafana` with --push, or with --out and then restart Grafana."
_LAST_DAY = "now-24h"
_NEWEST_RUN = "SELECT run_id FROM spanlane.runs WHERE $__timeFilter(started_at) ORDER BY started_at DESC LIMIT 1"
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::(\w+))?\}")


@dataclass(frozen=True)
class Result:
    status: Literal["ok", "warning", "failed"]
    subject: str
    detail: str


def check(http: httpx.Client) -> Iterator[Result]:
    """It ends early at a failure that would make all the rest fail too."""
    subject = "Grafana"
    try:
        call(http, "GET", "api/org")  # First, so that a wrong URL or token isn't taken for a missing plugin.
        yield _version(http)
        subject = "plugin"
        yield Result("ok", subject, f"{PLUGIN} {require_plugin(http).get('info', {}).get('version', '')}")
        subject = f"data source {UID}"
        yield Result("ok", subject, _connect(http))
        # The plugin's own test can pass for an account that may not run a query.
        subject = "runs"
        newest = [run for frame in _frames(http, [_sql(_NEWEST_RUN)], _LAST_DAY) for run in _first_column(frame)]
        if newest:
            yield Result("ok", subject, f"the newest is {newest[0]}")
        else:
            yield Result("warning", subject, "none started in the last day, so the panels will be empty")
        for board in bundle.dashboards(""):
            subject = f"dashboard {board['uid']}"
            yield from _dashboard(http, board, newest[0] if newest else "")
        subject = "alert rules"
        yield from _rules(http)
    except GrafanaError as error:
        yield Result("failed", subject, str(error))


def _version(http: httpx.Client) -> Result:
    version = call(http, "GET", "api/health").get("version", "")
    if version and tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        return Result("failed", "Grafana", f"version {version}, and spanlane needs {_OLDEST[0]}.{_OLDEST[1]} or newer")
    return Result("ok", "Grafana", f"version {version or 'hidden'}")


def _connect(http: httpx.Client) -> str:
    source = call(http, "GET", f"api/datasources/uid/{UID}", absent=(404,))
    if source is None:
        raise GrafanaError(f"it is missing. {_PROVISION}")
    if source["type"] != PLUGIN:
        raise GrafanaError(f"its type is {source['type']}, not {PLUGIN}. {_PROVISION}")
    settings = source.get("jsonData", {})
    address = f"{settings.get('host')}:{settings.get('port')} as {settings.get('username')}"
    health = call(http, "GET", f"api/datasources/uid/{UID}/health", also=(400,))
    if health.get("status") != "OK":
        raise GrafanaError(
            f"Grafana's server could not connect to {address}: {health.get('message')}\n"
            f"Provision it again with the right --clickhouse-host, --clickhouse-port, --user and {PASSWORD_VARIABLE}."
        )
    return f"connects to {address}"


def _dashboard(http: httpx.Client, shipped: Json, run_id: str) -> Iterator[Result]:
    """Runs the queries of Grafana's copy, with each variable at its default."""
    uid = shipped["uid"]
    stored = call(http, "GET", f"api/dashboards/uid/{uid}", absent=(404,))
    if stored is None:
        yield Result("failed", f"dashboard {uid}", f"it is missing. {_PROVISION}")
        return
    board = stored["dashboard"]
    values = {each["name"]: _default(each) for each in _listed(board, "templating")} | {"run_id": run_id}
    queries = list(_queries(board))
    if {query["rawSql"] for _, query in queries} == {query["rawSql"] for _, query in _queries(shipped)}:
        yield Result("ok", f"dashboard {uid}", f"links open {values.get('spanlane_url')}")
    else:
        yield Result("warning", f"dashboard {uid}", f"its queries are not this version's. {_PROVISION}")
    for title, query in queries:
        sql = _VARIABLE.sub(partial(_interpolate, values), query["rawSql"])
        yield _try(http, f"{uid}: {title}", [query | {"rawSql": sql}], _LAST_DAY)


def _queries(board: Json) -> Iterator[tuple[str, Json]]:
    """Those of variables, annotations and panels, including the panels of a closed row."""
    for variable in _listed(board, "templating"):
        if variable["type"] == "query" and isinstance(variable["query"], str):
            yield f"variable {variable['name']}", _sql(variable["query"])
    for annotation in _listed(board, "annotations"):
        if "rawSql" in annotation.get("target", {}):
            yield f"annotation {annotation['name']}", _sql("") | annotation["target"]
    for outer in board.get("panels", ()):
        for panel in (outer, *outer.get("panels", ())):
            targets = [target for target in panel.get("targets", ()) if "rawSql" in target]
            for target in targets:
                part = f", {target['refId']}" if len(targets) > 1 else ""
                yield f"{panel.get('title', 'untitled')}{part}", _sql("") | target


def _listed(board: Json, section: str) -> list[Json]:
    return list(board.get(section, {}).get("list") or ())


def _default(variable: Json) -> str:
    return str(variable.get("allValue") or variable.get("query", ""))


def _interpolate(values: dict[str, str], found: re.Match[str]) -> str:
    """Variables are filled in by the browser, and the data source's macros by Grafana's server."""
    value = values.get(found[1] or found[2])
    if value is None:
        return found[0]
    return quote(value, safe="") if found[3] == "percentencode" else value


def _rules(http: httpx.Client) -> Iterator[Result]:
    groups = call(http, "GET", "api/prometheus/grafana/api/v1/rules")["data"]["groups"]
    states = {state["name"]: state for group in groups for state in group["rules"]}
    for shipped in (rule for group in bundle.alert_groups() for rule in group["rules"]):
        subject = f"alert rule {shipped['uid']}"
        rule = call(http, "GET", f"{RULES}/{shipped['uid']}", absent=(404,))
        if rule is None:
            yield Result("failed", subject, f"it is missing. {_PROVISION}")
            continue
        queries = [
            step["model"] | {"refId": step["refId"], "datasource": {"uid": step["datasourceUid"]}}
            for step in rule["data"]
        ]
        seconds = max(step.get("relativeTimeRange", {}).get("from", 0) for step in rule["data"])
        result = _try(http, subject, queries, f"now-{seconds}s")
        state = states.get(rule["title"], {})
        if result.status == "failed":
            yield result
        elif rule.get("isPaused"):
            yield Result("warning", subject, "it is paused")
        elif state.get("health") == "error":
            yield Result("failed", subject, f"its last evaluation failed: {state.get('lastError')}")
        else:
            yield Result("ok", subject, state.get("state", "not evaluated yet"))


def _sql(text: str) -> Json:
    return {"refId": "A", "datasource": {"type": PLUGIN, "uid": UID}, "rawSql": text, "format": 1}


def _try(http: httpx.Client, subject: str, queries: list[Json], since: str) -> Result:
    try:
        rows = sum(len(_first_column(frame)) for frame in _frames(http, queries, since))
    except NoAnswerError:
        raise
    except GrafanaError as error:
        return Result("failed", subject, str(error))
    return Result("ok", subject, f"{rows:,} row{'' if rows == 1 else 's'}")


def _frames(http: httpx.Client, queries: list[Json], since: str) -> list[Json]:
    spacing = {"intervalMs": 600_000, "maxDataPoints": 1000}
    body = {"from": since, "to": "now", "queries": [spacing | query for query in queries]}
    answer = call(http, "POST", "api/ds/query", body, also=(400,))
    if "results" not in answer:
        raise GrafanaError(answer.get("message") or "Grafana gave no results")
    # In the order asked, because an expression's error only says that the query before it failed.
    results = [answer["results"].get(query["refId"], {}) for query in queries]
    for result in results:
        if result.get("error"):
            raise GrafanaError(result["error"])
    return [frame for result in results for frame in result.get("frames") or ()]


def _first_column(frame: Json) -> list[str]:
    return next(iter(frame.get("data", {}).get("values") or ()), [])
