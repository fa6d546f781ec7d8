"""All runs: is something wrong, and in which?"""

from grafana_foundation_sdk.builders.dashboard import Panel, QueryVariable, TextBoxVariable
from grafana_foundation_sdk.models.dashboard import Dashboard
from spanlane.common.finding_kinds import ABOUT_THE_AGENT

from dashboards import kit, links
from dashboards.sql import ERROR_RATE, RUN_FIGURES, SCOPE, is_all, link_filter, link_range, matches, scope, value

_RUNS = f"""spanlane.runs WHERE {scope("started_at", "status")}
    AND {matches("agent", f"has(agents, {value('agent')})")}
    AND {matches("model", f"has(models, {value('model')})")}"""
_SEARCHED = ("run_id", "name", "session_id", "user_id", "input_summary", "error")
_FINISHED_MS = "if(status IN ('ok', 'error'), duration_ms, NULL)"


def _over_time(columns: str, by: str = "") -> str:
    keys = f"time, {by}" if by else "time"
    return f"SELECT $__timeInterval(started_at) AS time, {columns} FROM {_RUNS} GROUP BY {keys} ORDER BY {keys}"


def _top_problems() -> Panel:
    # Only the figures are of the chosen runs. A problem's state and its beginning are of all its runs.
    sql = f"""
        SELECT known.title AS Problem, known.app AS App, known.state AS State, Runs, Failed, Users, Cost,
            known.first_seen AS `First seen`, known.first_release AS `First release`, `Last seen`,
            problem_id AS link_problem, {link_filter(variables=(*SCOPE, "agent", "model", "status"))}
        FROM (
            SELECT arrayJoin(problems) AS problem_id, {RUN_FIGURES}, max(started_at) AS `Last seen`
            FROM {_RUNS} GROUP BY problem_id) AS counted
        INNER JOIN spanlane.problems AS known ON known.id = problem_id
        WHERE State IN ('open', 'regressed') ORDER BY Runs DESC, problem_id LIMIT 20"""
    onward = {"Problem": [links.inspector_page("Inspect this problem", f"problems/{links.cell('link_problem')}")]}
    made = kit.table("Top problems (the 20 commonest unresolved)", sql, onward, {"Cost": "currencyUSD"})
    made.override_by_name("Problem", kit.settings({"custom.width": 480}))
    return kit.coloured(made, "State", {"regressed": "red"})


def build() -> Dashboard:
    kept = {name: f"${{{name}:percentencode}}" for name in ("agent", "model")}
    these, failed = links.runs(**kept), links.runs(**kept, status="error")
    spend = links.filtered("Show the spend", "cost", model=kept["model"])

    totals = f"""
        SELECT count() AS Runs, {ERROR_RATE} AS `Error rate`, quantile(0.95)({_FINISHED_MS}) AS `Latency p95`,
            sum(input_tokens) AS `Input tokens`, sum(output_tokens) AS `Output tokens`, sum(cost_usd) AS Cost,
            sum(unpriced_calls) AS `Unpriced calls`
        FROM {_RUNS}"""
    units = {"Error rate": "percentunit", "Latency p95": "ms", "Cost": "currencyUSD"}
    units |= dict.fromkeys(("Runs", "Input tokens", "Output tokens", "Unpriced calls"), "short")

    by_status = ", ".join(f"countIf(status = '{status}') AS {status}" for status in kit.STATUS_COLOURS)
    with_status = links.runs(**kept, status="${__field.name}")
    counts = kit.series("Runs", _over_time(by_status), "short", with_status, bars=True)
    for status, colour in kit.STATUS_COLOURS.items():
        counts.override_by_name(status, kit.settings(kit.fixed(colour)))
    latency = ", ".join(f"quantile({rank / 100})({_FINISHED_MS}) AS p{rank}" for rank in (50, 95, 99))
    tokens = "sum(input_tokens) AS input, sum(output_tokens) AS output"
    faults, notes = (
        _over_time(
            f"arrayJoin(arrayFilter(k -> k {test} {ABOUT_THE_AGENT}, findings.kind)) AS finding, count() AS found",
            "finding",
        )
        for test in ("IN", "NOT IN")
    )
    with_finding = links.runs(**kept, search=links.label("finding"))

    # The model and the status are the run's, so they need a look at the runs, but only once one is chosen.
    unfiltered = f"{is_all('model')} AND {is_all('status')}"
    failures = f"""status = 'error' AND {scope("run_started_at", "agent")}
        AND ({unfiltered} OR run_id IN (SELECT run_id FROM {_RUNS} AND NOT ({unfiltered})))"""

    search = value("search")
    found = " OR ".join(f"positionCaseInsensitiveUTF8(ifNull({column}, ''), {search}) > 0" for column in _SEARCHED)
    listing = f"""
        SELECT started_at AS Started, name AS Name, status AS Status, app AS App,
            arrayStringConcat(agents, ', ') AS Agents, duration_ms AS Duration, cost_usd AS Cost,
            unpriced_calls AS `Unpriced calls`, input_summary AS Input, error AS Error, run_id,
            {link_range("started_at", "duration_ms")}
        FROM spanlane.runs WHERE run_id IN (
            SELECT run_id FROM {_RUNS}
            AND ({search} = '' OR {found} OR arrayExists(f -> f.kind = {search}, findings))
            ORDER BY started_at DESC LIMIT 100)
        ORDER BY started_at DESC"""
    onward = {"Name": [links.run()], "run_id": [links.inspector(links.cell("run_id"))]}
    table = kit.table("Runs (the latest 100)", listing, onward, {"Duration": "ms", "Cost": "currencyUSD"}, height=14)

    variables: list[QueryVariable | TextBoxVariable] = [
        *kit.scope_choices(),
        kit.choice("agent", "arrayJoin(agents)"),
        kit.choice("model", "arrayJoin(models)"),
        kit.choice("status"),
        kit.text_box("search", "Search runs"),
    ]
    panels = [
        kit.stats("Totals", totals, failed, units),
        counts,
        kit.series("Error rate", _over_time(f"{ERROR_RATE} AS failed"), "percentunit", failed),
        kit.series("Latency", _over_time(latency), "ms", these),
        _top_problems(),
        kit.series("Tokens", _over_time(tokens), "short", spend, bars=True, width=12),
        kit.series("Cost", _over_time("sum(cost_usd) AS cost"), "currencyUSD", spend, bars=True, width=12).description(
            "Calls with no price are left out. The totals above count them."
        ),
        kit.series("Findings", faults, "short", with_finding, by="finding", bars=True, width=12),
        kit.series("Notes about the data", notes, "short", with_finding, by="finding", bars=True, width=12).description(
            "These are not faults of the agents. They say where a trace lacks something, or may have been misread."
        ),
        kit.tool_calls("Failed tool calls (the latest 100)", failures, "started_at DESC"),
        kit.coloured(table, "Status", kit.STATUS_COLOURS),
    ]
    return kit.board("overview", "Overview", variables, panels, marks=[kit.release_marks()])
