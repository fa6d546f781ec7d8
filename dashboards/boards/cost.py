"""Models, and what they cost."""

from grafana_foundation_sdk.builders.dashboard import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import kit, links
from dashboards.sql import scope

_IS_CALL = "kind IN ('llm', 'embedding')"
# Any step may carry usage that no call beneath it reported.
_STEPS = f"""spanlane.steps WHERE ({_IS_CALL} OR cost_usd IS NOT NULL OR unpriced_calls > 0)
    AND {scope("run_started_at", "model")}"""
_UNPRICED = f"(unpriced_calls > 0 OR ({_IS_CALL} AND cost_usd IS NULL AND status != 'error'))"
_CACHE_RATE = "sum(cached_input_tokens) / nullIf(sumIf(input_tokens, cached_input_tokens IS NOT NULL), 0)"
_UNITS = {"Cost": "currencyUSD", "Calls": "short"}


def _spend_by(name: str, column: str, variable: str, width: int) -> Panel:
    sql = f"""
        SELECT {column} AS {name}, sum(cost_usd) AS Cost, countIf({_IS_CALL}) AS Calls,
            sum(unpriced_calls) AS Unpriced
        FROM {_STEPS} GROUP BY {name} ORDER BY Cost DESC, {name} LIMIT 100"""
    onward = {name: [links.runs(**{variable: links.cell(name)})]}
    return kit.table(f"Spend by {name.lower()} (the top 100)", sql, onward, _UNITS, width=width)


def build() -> Dashboard:
    totals = f"""
        SELECT sum(cost_usd) AS Cost, countIf({_IS_CALL}) AS Calls, {_CACHE_RATE} AS `Cache hit rate`,
            countIf({_UNPRICED}) AS `Without a price`
        FROM {_STEPS}"""
    units = _UNITS | {"Cache hit rate": "percentunit", "Without a price": "short"}

    def by_model(figure: str) -> str:
        return f"""
            SELECT $__timeInterval(run_started_at) AS time, ifNull(model, 'unknown') AS used, {figure} AS value
            FROM {_STEPS} GROUP BY time, used ORDER BY time, used"""

    unpriced = f"""
        SELECT model AS Model, count() AS Calls, countIf(input_tokens IS NULL AND output_tokens IS NULL) AS `No usage`,
            sum(input_tokens) AS `Input tokens`, sum(output_tokens) AS `Output tokens`
        FROM {_STEPS} AND {_UNPRICED} GROUP BY Model ORDER BY Calls DESC, Model LIMIT 100"""
    its_runs, row_runs = links.runs(model=links.label("used")), {"Model": [links.runs(model=links.cell("Model"))]}
    cache = kit.series("Cache hit rate", by_model(_CACHE_RATE), "percentunit", its_runs, by="used", width=12)
    panels = [
        kit.stats("Totals", totals, links.runs(), units),
        kit.series("Spend", by_model("sum(cost_usd)"), "currencyUSD", its_runs, by="used", bars=True, width=12),
        cache.description("The share of input tokens read from the cache, among the calls that report it."),
        _spend_by("App", "app", "app", 8),
        _spend_by("Model", "model", "model", 8),
        _spend_by("Agent", "agent", "agent", 8),
        _spend_by("Session", "session_id", "search", 12),
        _spend_by("User", "user_id", "search", 12),
        kit.table(
            "Calls without a price (less those that failed with no usage)", unpriced, row_runs, {"Calls": "short"}
        ),
    ]
    return kit.board(
        "cost", "Models and cost", [*kit.scope_choices(), kit.choice("model", "arrayJoin(models)")], panels
    )
