"""Releases and prompt versions side by side, with the inspector's definition of each figure."""

from grafana_foundation_sdk.builders.dashboard import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import kit, links
from dashboards.sql import RUN_FIGURES, link_choice, link_filter, scope, term

_RUNS = f"spanlane.runs WHERE {scope('started_at')}"
_SCORES = f"spanlane.scores WHERE has_ai_step AND value IS NOT NULL AND {scope('run_started_at')}"
_PROMPT = "arrayJoin(arrayDistinct(mapValues(prompts))) AS Prompt"
_UNITS = {"Failure rate": "percentunit", "Cost": "currencyUSD", "Cost of a run": "currencyUSD"}
_UNITS |= {"p50": "ms", "p95": "ms"}


def _table(title: str, name: str, sql: str, units: dict[str, str], width: int = 24) -> Panel:
    """The query groups by `App` and the column `name`, which leads to the group's runs in the inspector."""
    hidden = link_filter(term("app", "App"), term(name.lower(), name), variables=("environment", "release"))
    onward = {name: [links.inspector_page("Inspect these runs", "runs")]}
    if name == "Release":
        onward["App"] = [links.inspector_page("Compare its releases", "changes", links.cell("link_app"))]
        hidden += f", {term('app', 'App')} AS link_app"
    return kit.table(title, f"SELECT *, {hidden} FROM ({sql})", onward, units, width=width)


def _figures(title: str, name: str, columns: str) -> Panel:
    sql = f"""
        SELECT app AS App, {columns}, min(started_at) AS `First run`, {RUN_FIGURES},
            Failed / Runs AS `Failure rate`, Cost / Runs AS `Cost of a run`, sum(unpriced_calls) AS `Unpriced calls`,
            quantilesExact(0.5, 0.95)(duration_ms)[1] AS p50, quantilesExact(0.5, 0.95)(duration_ms)[2] AS p95
        FROM {_RUNS} GROUP BY App, {name} ORDER BY `First run` DESC, App, {name} LIMIT 100"""
    made = _table(f"{title} (the newest 100)", name, sql, _UNITS)
    return made.description("Of whole runs in this time range, with those that have not finished, as in the inspector.")


def _scores(title: str, name: str, column: str) -> Panel:
    sql = f"""
        SELECT app AS App, name AS Score, {column}, avg(value) AS Mean, count() AS Scores
        FROM {_SCORES} GROUP BY App, Score, {name} ORDER BY App, Score, min(run_started_at) DESC, {name} LIMIT 200"""
    return _table(f"{title} (up to 200)", name, sql, {}, width=12)


def build() -> Dashboard:
    counts = f"""
        SELECT $__timeInterval(started_at) AS time, concat(app, ' ', ifNull(release, 'with no release')) AS deployed,
            {link_choice("app", "app")}, {link_choice("release", "release")}, count() AS value
        FROM {_RUNS} GROUP BY time, deployed, link_app, link_release ORDER BY time, deployed"""
    its_runs = links.runs(app=links.label("link_app"), release=links.label("link_release"))
    owners = "arrayFilter((_, version) -> version = Prompt, mapKeys(prompts), mapValues(prompts))"
    agents = f"arrayStringConcat(arraySort(groupUniqArrayArray(100)({owners})), ', ') AS Agents"
    panels = [
        _figures("Releases", "Release", "release AS Release"),
        kit.series("Runs by release", counts, "short", its_runs, by="deployed", bars=True, width=24),
        _figures("Prompt versions", "Prompt", f"{agents}, {_PROMPT}"),
        _scores("Scores by release", "Release", "release AS Release"),
        _scores("Scores by prompt version", "Prompt", _PROMPT),
    ]
    return kit.board("releases", "Releases and prompts", kit.scope_choices(), panels, marks=[kit.release_marks()])
