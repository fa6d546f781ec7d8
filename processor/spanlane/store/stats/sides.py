"""What a comparison reads of two selections of runs. Each query reads both in one pass."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from spanlane.store import filter_sql
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FIELDS
from spanlane.store.filter_language import parse
from spanlane.store.records import rows
from spanlane.store.run_filters import LATEST, Apps, latest_among, passing
from spanlane.store.stats.figures import EACH_RUN, FIGURES, MAX_SCORE_NAMES, by_name
from spanlane.store.stats.model import Figures
from spanlane.store.stats.selection import SCORED, Selection

SEPARATOR = "\x1f"
"""It stands between a trait's field and its value."""
MAX_SAMPLE = 25_000
"""How many runs of each side are tested, and how many of each score."""
_MAX_PATH, _MAX_VALUE = 12, 100
"""A longer path or metadata value is too particular to be a trait."""
_LISTS = ("problem", "tool", "agent", "skill", "model", "edge", "tag")
_TEXTS = ("app", "environment", "release")
_TRAITS = ", ".join(
    [
        *(f"arrayMap(v -> concat('{name}', char(31), v), {FIELDS[name].sql})" for name in _LISTS),
        *(f"if(ifNull({name}, '') = '', [], [concat('{name}', char(31), ifNull({name}, ''))])" for name in _TEXTS),
        "if(status = 'error', [concat('status', char(31), 'error')], [])",
        f"if(length(path) BETWEEN 1 AND {_MAX_PATH}, [concat('path', char(31), {FIELDS['path'].sql})], [])",
        "arrayMap(each -> concat('meta.', each.1, char(31), each.2), arrayFilter("
        f"each -> each.1 != '' AND lengthUTF8(each.2) BETWEEN 1 AND {_MAX_VALUE}, "
        "arrayZip(mapKeys(metadata), mapValues(metadata))))",
    ]
)
_CLUSTERS = (
    "if(ifNull(user_id, '') = '', 0, toInt64(cityHash64(ifNull(user_id, '')))) AS user_key, "
    "toInt64(cityHash64(if(ifNull(session_id, '') = '', id, ifNull(session_id, '')))) AS session_key"
)


class Count(NamedTuple):
    runs_a: int
    runs_b: int
    users_a: int
    users_b: int


class Sides(NamedTuple):
    a: Selection
    b: Selection

    @property
    def params(self) -> dict[str, Any]:
        return {**self.a.params, **self.b.params}

    def runs(self, columns: str, among: str = LATEST) -> str:
        """A run that is on both sides has a row for each."""
        return (
            f"(SELECT {columns}, in_b FROM (SELECT *, ({self.a.where}) AS on_a, "
            f"({self.b.where}) AS on_b FROM {among} WHERE on_a OR on_b) "
            "ARRAY JOIN if(on_a AND on_b, [false, true], [toBool(on_b)]) AS in_b)"
        )


class Totals(NamedTuple):
    a: Figures
    b: Figures
    mean_costs: tuple[float, float] | None
    """These are the means of the runs that have a cost."""
    sampled: tuple[str, str] = ("", "")
    """For each side, the lowest hashes of its runs' ids. They are one text, since a long array is slow to parse."""


def totals(engine: Engine, sides: Sides) -> Totals:
    runs = sides.runs(f"*, {EACH_RUN}")
    lowest = f"arrayStringConcat(groupArraySorted({MAX_SAMPLE})(cityHash64(id)), ',')"
    table = engine.query(
        f"SELECT in_b, avg(cost_usd), {lowest}, {', '.join(FIGURES.values())} FROM {runs} GROUP BY in_b", sides.params
    )
    found, costs, sampled = [Figures(), Figures()], {}, ["", ""]
    for in_b, mean_cost, hashes, *values in rows(table):
        found[in_b], costs[in_b], sampled[in_b] = Figures(**by_name(values)), mean_cost, hashes
    a, b = costs.get(False), costs.get(True)
    return Totals(found[0], found[1], None if a is None or b is None else (a, b), (sampled[0], sampled[1]))


def sample(engine: Engine, of: Totals, apps: Apps) -> pa.Table:
    """Each side's runs, or a sample of them that is the same every time. Both sides must have runs."""
    visible, params = passing({"traces": "all"}, apps)
    params["a"], params["b"] = of.sampled
    on_a, on_b = (f"cityHash64(id) IN (SELECT toUInt64(arrayJoin(splitByChar(',', {{{n}:String}}))))" for n in "ab")
    sides = Sides(Selection(f"{visible} AND {on_a}", params), Selection(f"{visible} AND {on_b}", params))
    columns = (
        f"id, {_CLUSTERS}, ifNull(user_id, '') AS user, cost_usd AS cost, "
        "if(status IN ('ok', 'error'), duration_ms, NULL) AS duration, "
        f"CAST(arrayConcat({_TRAITS}), 'Array(String)') AS traits, span_count, "
        "CAST(mapKeys(prompts), 'Array(String)') AS prompt_agents, mapValues(prompts) AS prompt_versions"
    )
    return engine.query(f"SELECT * FROM {sides.runs(columns, latest_among(f'{on_a} OR {on_b}'))}", params)


def scores(engine: Engine, sides: Sides) -> pa.Table:
    """A row for each side, run and name of a score. They are sampled apart, since few runs may have one."""
    table = filter_sql.SCORES
    if not engine.query(f"SELECT 1 FROM {table} LIMIT 1").num_rows:
        return pa.table({})
    part = "arrayJoin(arrayMap(each -> sipHash128(id, toString(each)), tenants))"
    parts = f"{_CLUSTERS}, cityHash64(id) AS run_key, {part} AS part"
    return engine.query(
        "SELECT toString(name) AS score, in_b, any(user_key) AS its_user, any(session_key) AS its_session, "
        "avg(value) AS mean, argMax(ifNull(toString(label), ''), time) AS last_label, "
        "sum(sum(value)) OVER side / nullIf(sum(count(value)) OVER side, 0) AS side_mean "
        f"FROM {sides.runs(parts, SCORED)} AS scored INNER JOIN ("
        f"SELECT sipHash128(run_id, toString(tenant)) AS part, name, value, label, time FROM {table} FINAL "
        "WHERE name != '' AND (value IS NOT NULL OR label IS NOT NULL)) AS given USING part "
        "GROUP BY score, in_b, run_key WINDOW side AS (PARTITION BY score, in_b) "
        f"ORDER BY run_key LIMIT {MAX_SAMPLE} BY score, in_b LIMIT {MAX_SAMPLE * MAX_SCORE_NAMES // 5}",
        sides.params,
    )


def count(engine: Engine, sides: Sides, terms: Sequence[str]) -> list[Count]:
    """How many of all the runs and users of each side match each term."""
    if not terms:
        return []
    params = sides.params
    holds = ", ".join(f"{filter_sql.condition(parse(term)[0], params)} AS has_{n}" for n, term in enumerate(terms))
    figures = ", ".join(
        f"countIf(has_{n}), uniqExactIf(user_key, has_{n} AND user_key != 0)" for n in range(len(terms))
    )
    table = engine.query(f"SELECT in_b, {figures} FROM {sides.runs(f'{_CLUSTERS}, {holds}')} GROUP BY in_b", params)
    found = {bool(in_b): values for in_b, *values in rows(table)}
    a, b = (found.get(in_b, [0] * 2 * len(terms)) for in_b in (False, True))
    return [Count(a[n], b[n], a[n + 1], b[n + 1]) for n in range(0, 2 * len(terms), 2)]


def newest_releases(engine: Engine, selection: Selection) -> tuple[str, str, str] | None:
    """The app whose release appeared last, of those that have two, then its release before and its newest."""
    table = engine.query(
        "SELECT toString(app), argMin(stated, (first_seen, stated)), argMax(stated, (first_seen, stated)) FROM ("
        f"SELECT app, toString(ifNull(release, '')) AS stated, min(started_at) AS first_seen FROM {selection.runs()} "
        "WHERE stated != '' GROUP BY app, stated ORDER BY first_seen DESC, stated DESC LIMIT 2 BY app"
        ") GROUP BY app HAVING count() = 2 ORDER BY max(first_seen) DESC, app LIMIT 1",
        selection.params,
    )
    return next(rows(table), None)


def mean_scores(scored: pa.Table, in_b: bool) -> dict[str, float]:
    """From the answer of `scores`, the mean of each score over all the runs of a side."""
    if not scored.num_rows:
        return {}
    means = scored.group_by(["score", "in_b"]).aggregate([("side_mean", "max")]).sort_by("score")
    return {name: mean for name, side, mean in rows(means) if side == in_b and mean is not None}
