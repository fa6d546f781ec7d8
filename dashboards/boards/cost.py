"""Models, and what they cost."""

from grafana_foundation_sdk.builders.dashboard import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import kit, links
from dashboards.sql import SCOPE, link_choice, link_filter, matches, scope, term, value

_IS_CALL = "kind IN ('llm', 'embedding')"
# Any step may carry usage that no call beneath it reported.
_STEPS = f"""spanlane.steps WHERE ({_IS_CALL} OR cost_usd IS NOT NULL OR unpriced_calls > 0)
    AND {scope("run_started_at", "model")}"""
_UNPRICED = f"(unpriced_calls > 0 OR ({_IS_CALL} AND cost_usd IS NULL AND status != 'error'))"
_CACHE_RATE = "sum(cached_input_tokens) / nullIf(sumIf(input_tokens, cached_input_tokens IS NOT NULL), 0)"
_UNITS = {"Cost": "currencyUSD", "Calls": "short"}
_TOP_USERS = 10


def _spend_by(name: str, column: str, width: int) -> Panel:
    """A row leads to its runs: on Overview if that has such a filter, and otherwise in the inspector."""
    field = name.lower()
    if field in ("session", "user"):
        hidden = link_filter(term(field, name), variables=(*SCOPE, "model"))
        onward = links.inspector_page("Inspect these runs", "runs")
    else:
        hidden, onward = link_choice(field, name), links.runs(**{field: links.cell(f"link_{field}")})
    sql = f"""
        SELECT *, {hidden} FROM (
            SELECT {column} AS {name}, sum(cost_usd) AS Cost, countIf({_IS_CALL}) AS Calls,
                sum(unpriced_calls) AS Unpriced
            FROM {_STEPS} GROUP BY {name} ORDER BY Cost DESC, {name} LIMIT 100)"""
    return kit.table(f"Spend by {field} (the top 100)", sql, {name: [onward]}, _UNITS, width=width)


def _top_users() -> Panel:
    # Ranking the users by their runs spares a second pass over the steps.
    top = f"""
        SELECT user_id FROM spanlane.runs WHERE {scope("started_at")} AND user_id != ''
            AND {matches("model", f"has(models, {value('model')})")}
        GROUP BY user_id ORDER BY sum(cost_usd) DESC, user_id LIMIT {_TOP_USERS}"""
    sql = f"""
        SELECT time, spender, {link_filter(term("user", "spender"), variables=(*SCOPE, "model"))}, value FROM (
            SELECT $__timeInterval(run_started_at) AS time, assumeNotNull(user_id) AS spender, sum(cost_usd) AS value
            FROM {_STEPS} AND user_id IN ({top}) GROUP BY time, spender)
        ORDER BY time, spender"""
    onward = links.inspector_page("Inspect these runs", "runs", links.label("link_filter"))
    title = f"Spend of the top {_TOP_USERS} users"
    made = kit.series(title, sql, "currencyUSD", onward, by="spender", bars=True, width=24)
    return made.description("The users whose runs cost most in this time range.")


def build() -> Dashboard:
    totals = f"""
        SELECT sum(cost_usd) AS Cost, countIf({_IS_CALL}) AS Calls, {_CACHE_RATE} AS `Cache hit rate`,
            countIf({_UNPRICED}) AS `Without a price`
        FROM {_STEPS}"""
    units = _UNITS | {"Cache hit rate": "percentunit", "Without a price": "short"}

    def by_model(figure: str) -> str:
        return f"""
            SELECT $__timeInterval(run_started_at) AS time, ifNull(model, 'unknown') AS used,
                {link_choice("model", "model")}, {figure} AS value
            FROM {_STEPS} GROUP BY time, used, link_model ORDER BY time, used"""

    unpriced = f"""
        SELECT model AS Model, count() AS Calls, countIf(input_tokens IS NULL AND output_tokens IS NULL) AS `No usage`,
            sum(input_tokens) AS `Input tokens`, sum(output_tokens) AS `Output tokens`, {link_choice("model", "Model")}
        FROM {_STEPS} AND {_UNPRICED} GROUP BY Model ORDER BY Calls DESC, Model LIMIT 100"""
    its_runs = links.runs(model=links.label("link_model"))
    row_runs = {"Model": [links.runs(model=links.cell("link_model"))]}
    cache = kit.series("Cache hit rate", by_model(_CACHE_RATE), "percentunit", its_runs, by="used", width=12)
    panels = [
        kit.stats("Totals", totals, links.runs(), units),
        kit.series("Spend", by_model("sum(cost_usd)"), "currencyUSD", its_runs, by="used", bars=True, width=12),
        cache.description("The share of input tokens read from the cache, among the calls that report it."),
        _spend_by("App", "app", 8),
        _spend_by("Model", "model", 8),
        _spend_by("Agent", "agent", 8),
        _spend_by("Session", "session_id", 12),
        _spend_by("User", "user_id", 12),
        _top_users(),
        kit.table(
            "Calls without a price (less those that failed with no usage)", unpriced, row_runs, {"Calls": "short"}
        ),
    ]
    variables = [*kit.scope_choices(), kit.choice("model", "arrayJoin(models)")]
    return kit.board("cost", "Models and cost", variables, panels, marks=[kit.release_marks()])
