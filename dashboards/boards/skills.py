"""Skills by version, to watch an upgrade."""

from grafana_foundation_sdk.builders.dashboard import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import kit, links
from dashboards.sql import link_range, matches, scope

_CALLS = f"spanlane.skill_calls WHERE {scope('run_started_at', 'skill')}"
_FINISHED = "(failed OR outcome = 'ok')"
_FAILURE_RATE = f"countIf(failed) / nullIf(countIf({_FINISHED}), 0)"
_COST = "sumIf(cost_usd, NOT `recursive`)"
_UNITS = {"Calls": "short", "Failures": "short", "Failure rate": "percentunit"}
_TO_SKILL = {"Skill": [links.filtered("Show only this skill", "skills", skill=links.cell("Skill"))]}


def _latency(share: float) -> str:
    return f"quantileIf({share})(toNullable(duration_ms), {_FINISHED})"


def _over_time(title: str, figure: str, unit: str, bars: bool = False) -> Panel:
    sql = f"""
        SELECT $__timeInterval(run_started_at) AS time, concat(skill, '@', version) AS called, skill AS name,
            {figure} AS value
        FROM {_CALLS} GROUP BY time, called, name ORDER BY time, called"""
    onward = links.filtered("Show only this skill", "skills", skill=links.label("name"))
    return kit.series(title, sql, unit, onward, by="called", bars=bars, width=12)


def build() -> Dashboard:
    counts = f"count() AS Calls, countIf(failed) AS Failures, {_FAILURE_RATE} AS `Failure rate`"
    versions = f"""
        SELECT skill AS Skill, version AS Version, {counts}, {_latency(0.5)} AS p50, {_latency(0.95)} AS p95,
            {_COST} AS Cost, sumIf(unpriced_calls, NOT `recursive`) AS `Unpriced calls`, max(started_at) AS `Last call`
        FROM {_CALLS} GROUP BY Skill, Version ORDER BY Calls DESC, Skill, Version LIMIT 200"""
    users = f"""
        SELECT skill AS Skill, version AS Version, app AS App, agent AS Agent, {counts}
        FROM {_CALLS} GROUP BY Skill, Version, App, Agent ORDER BY Calls DESC, Skill, Version, App, Agent LIMIT 200"""
    unused = f"""
        SELECT skill AS Skill, version AS Version, created_at AS Registered FROM spanlane.skills
        WHERE {matches("skill")} AND (skill, version) NOT IN (SELECT skill, version FROM {_CALLS})
            AND empty(declared_by)
        ORDER BY Registered, Skill, Version LIMIT 200"""
    failed = f"""
        SELECT started_at AS Started, skill AS Skill, version AS Version, outcome AS Outcome, app AS App,
            agent AS Agent, duration_ms AS Duration, run_id, span_id,
            {link_range("run_started_at", "dateDiff('millisecond', run_started_at, started_at) + duration_ms")}
        FROM {_CALLS} AND failed ORDER BY started_at DESC LIMIT 100"""
    to_call = {"Skill": [links.inspector(links.cell("run_id"), links.cell("span_id"))], "run_id": [links.run()]}
    to_runs = _TO_SKILL | {"App": [links.runs(app=links.cell("App"))]}
    figures = _UNITS | {"p50": "ms", "p95": "ms", "Cost": "currencyUSD"}
    panels = [
        kit.table("Versions (the 200 most called)", versions, _TO_SKILL, figures),
        _over_time("Calls", "count()", "short", bars=True),
        _over_time("Failure rate", _FAILURE_RATE, "percentunit"),
        _over_time("Latency (p95)", _latency(0.95), "ms"),
        _over_time("Cost of a call", "avg(cost_usd)", "currencyUSD").description(
            "The mean, with the steps beneath it, among the calls that have a cost."
        ),
        kit.table("Who uses which (the top 200)", users, to_runs, _UNITS, width=16),
        kit.table("Unused versions (the oldest 200)", unused, _TO_SKILL, {}, width=8).description(
            "Registered, declared by no connected app, and not called within this time range and these filters."
        ),
        kit.table("Failed calls (the latest 100)", failed, to_call, {"Duration": "ms"}),
    ]
    skill = kit.choice("skill", view="skill_calls", time="run_started_at")
    return kit.board("skills", "Skills", [*kit.scope_choices(), skill], panels, marks=[kit.release_marks()])
