"""The problems of some runs. Their texts are read from those runs' rows, so they go when the runs do."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from spanlane.runs.model import Instant, Occurrence
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FilterError
from spanlane.store.problem_states import OCCURRED, State, state_of
from spanlane.store.records import rows
from spanlane.store.run_filters import ANY_GENERATION, LATEST, NOT_A_RERUN, Apps, visible_to
from spanlane.store.stats import buckets
from spanlane.store.stats.selection import Selection

MAX_EXAMPLES, MAX_RELEASES = 10, 20

_FIGURES = {
    "runs": "countIf(chosen)",
    "failed": "countIf(chosen AND status = 'error')",
    "users": "uniqExactIf(cityHash64(assumeNotNull(user_id)), chosen AND ifNull(user_id, '') != '')",
    "cost_usd": "sumIf(cost_usd, chosen)",
    "first_seen": "toUnixTimestamp64Nano(min(started_at))",
    "last_seen": "toUnixTimestamp64Nano(maxIf(started_at, chosen))",
    "first_release": "argMin(tuple(CAST(release, 'Nullable(String)')), started_at).1",
    "state": state_of("problem_id", f"max({OCCURRED})"),
}
_SORTS = {name: _FIGURES[name] for name in ("runs", "failed", "users", "first_seen", "last_seen")}
_SORTS["cost"] = _FIGURES["cost_usd"]
_OCCURRENCE = ", ".join(f"o.{name}" for name in Occurrence.__struct_fields__)


class ProblemExample(Struct):
    run_id: str
    span_id: str
    started_at: Instant
    message: str
    """The error's key line with nothing masked, or the finding's message."""
    input_summary: str | None


class Problem(Struct, kw_only=True):
    """The figures are of the runs that match the filter. `first_seen`, `first_release` and `state` are of all runs."""

    id: str
    kind: str
    title: str
    app: str
    place: str
    type: str
    runs: int
    failed: int
    users: int
    cost_usd: float | None
    """The whole cost of the runs that have it."""
    first_seen: Instant
    last_seen: Instant
    first_release: str | None
    state: State
    example: ProblemExample
    trend: list[int]
    """Its runs in each stretch of `every` seconds, from `since` to `until`."""
    term: str


class Problems(Struct):
    problems: list[Problem]
    next: str | None
    total: int
    since: Instant
    until: Instant
    every: int


class ProblemRelease(Struct):
    release: str | None
    runs: int


class ProblemDetail(Problem, kw_only=True):
    examples: list[ProblemExample]
    releases: list[ProblemRelease]
    since: Instant
    until: Instant
    every: int


def select(
    engine: Engine,
    selection: Selection,
    apps: Apps,
    *,
    sort: str = "-runs",
    states: tuple[State, ...] = (),
    prefix: str = "",
    offset: int = 0,
    limit: int = 50,
) -> Problems:
    """A page of the problems that the selected runs have. With no `states`, they may be in any."""
    figure = sort.removeprefix("-")
    if figure not in _SORTS:
        raise FilterError(f"sort: there is no figure {figure[:60]}. Use one of {', '.join(_SORTS)}")
    first, last = buckets.extent(engine, selection)
    width = buckets.round_width(first, last)
    numbers = range(first // width, last // width + 1)
    visible, params = visible_to(apps)
    columns = ", ".join(f"{sql} AS problem_{name}" for name, sql in _FIGURES.items())
    table = engine.query(
        f"SELECT problem_id, argMaxIf(id, (started_at, id), chosen) AS example_run, {columns}, "
        f"sumMapIf([intDiv({buckets.SECONDS}, {width:d})], [toUInt64(1)], chosen) AS trend, count() OVER () AS total "
        f"FROM (SELECT *, ({selection.where}) AS chosen FROM {LATEST} "
        f"WHERE notEmpty(problems) AND {visible} AND ({NOT_A_RERUN} OR chosen)) "
        "ARRAY JOIN problems AS problem_id WHERE startsWith(problem_id, {prefix:String}) GROUP BY problem_id "
        f"HAVING problem_runs > 0 AND {'problem_state IN {states:Array(String)}' if states else 1} "
        f"ORDER BY {_SORTS[figure]} {'DESC' if sort.startswith('-') else 'ASC'} NULLS LAST, problem_runs DESC, "
        f"problem_id LIMIT {offset:d}, {limit:d}",
        {**selection.params, **params, "prefix": prefix, "states": list[str](states)},
    )
    found = table.to_pylist()
    described = _occurrences(engine, [row["example_run"] for row in found], apps)
    # A run may have been erased or assembled again since the first query.
    problems = [
        _problem(row, numbers, *described[key])
        for row in found
        if (key := (row["example_run"], row["problem_id"])) in described
    ]
    total = found[0]["total"] if found else 0
    since, until = (Instant(number * width * 10**9) for number in (numbers.start, numbers.stop))
    return Problems(problems, str(offset + limit) if offset + limit < total else None, total, since, until, width)


def _problem(row: dict[str, Any], numbers: range, app: str, seen: Occurrence, example: ProblemExample) -> Problem:
    figures = {name: row[f"problem_{name}"] for name in _FIGURES}
    figures |= {name: Instant(figures[name]) for name in ("first_seen", "last_seen")}
    counts = dict(zip(*row["trend"].values(), strict=True))
    return Problem(
        id=seen.id,
        kind=seen.kind,
        title=seen.title,
        app=app,
        place=seen.place,
        type=seen.type,
        example=example,
        trend=[counts.get(number, 0) for number in numbers],
        term=f"problem:{seen.id}",
        **figures,
    )


def _occurrences(
    engine: Engine, run_ids: list[str], apps: Apps
) -> dict[tuple[str, str], tuple[str, Occurrence, ProblemExample]]:
    """Each problem of these runs with the run's app, by the ids of the run and the problem."""
    if not run_ids:
        return {}
    visible, params = visible_to(apps)
    table = engine.query(
        f"SELECT id, app, toUnixTimestamp64Nano(started_at), input_summary, {_OCCURRENCE} "
        f"FROM (SELECT * FROM {LATEST} WHERE id IN {{ids:Array(String)}} AND {visible}) ARRAY JOIN occurrences AS o",
        params | {"ids": run_ids},
    )
    found = {}
    for run_id, app, start, request, *fields in rows(table):
        seen = Occurrence(*fields)
        found[run_id, seen.id] = app, seen, ProblemExample(run_id, seen.span_id, Instant(start), seen.message, request)
    return found


def find(engine: Engine, selection: Selection, apps: Apps, prefix: str) -> ProblemDetail | None:
    """The problem whose id begins so, if a selected run has it. Raises `FilterError` if there are several."""
    page = select(engine, selection, apps, prefix=prefix.lower(), limit=2)
    if not page.problems:
        return None
    if page.total > 1:
        raise FilterError(f"The ids of {page.total} problems begin with {prefix}. Give more of the id.")
    [problem] = page.problems
    table = engine.query(
        f"SELECT release, count(), groupArraySorted({MAX_EXAMPLES})((-toUnixTimestamp64Micro(started_at), id)) "
        f"FROM {selection.runs('has(problems, {problem:String})')} GROUP BY release "
        f"ORDER BY max(started_at) DESC LIMIT {MAX_RELEASES}",
        {**selection.params, "problem": problem.id},
    )
    releases = list(rows(table))
    newest = sorted(tuple(run.values()) for *_, runs in releases for run in runs)
    run_ids = [run_id for _, run_id in newest[:MAX_EXAMPLES]]
    described = _occurrences(engine, run_ids, apps)
    return ProblemDetail(
        **asdict(problem),
        examples=[described[run_id, problem.id][2] for run_id in run_ids if (run_id, problem.id) in described],
        releases=[ProblemRelease(release, runs) for release, runs, _ in releases],
        since=page.since,
        until=page.until,
        every=page.every,
    )


def titles(engine: Engine, problem_ids: list[str], apps: Apps) -> dict[str, str]:
    """The title that each of these problems has in its latest run."""
    if not problem_ids:
        return {}
    visible, params = visible_to(apps)
    # An earlier generation of a run has as good a title, and telling them apart would cost far more.
    table = engine.query(
        f"SELECT o.id, argMax(o.title, started_at) FROM (SELECT * FROM {ANY_GENERATION} WHERE {visible}) "
        "ARRAY JOIN occurrences AS o WHERE o.id IN {ids:Array(String)} GROUP BY o.id",
        params | {"ids": problem_ids},
    )
    return dict(rows(table))
