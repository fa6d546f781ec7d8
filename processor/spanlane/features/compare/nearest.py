"""Find the run that went well and is most like a given one."""

from collections.abc import Collection

from msgspec import Struct

from spanlane.features.scores import table
from spanlane.features.scores.quality import bad_marks
from spanlane.runs.model import OK, Assembled, Run
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps

_REACHES = (100, 1000)
"""How many runs are read on each side in time. The search widens only if it finds none without fault."""


class NearestSuccess(Struct):
    run: Run | None
    note: str | None = None
    """Why there is none, or what is wrong with this one."""


def nearest_success(
    engine: Engine, reader: Reader, found: Assembled, apps: Apps, lower_is_better: Collection[str]
) -> NearestSuccess:
    """Choose among the runs of the same app that ended ok, have no bad score, and lack this run's problems."""
    run, problems = found.run, set(found.run.problems)
    filters = {"app": run.app, "status": OK} | ({"agent": run.agents[0]} if run.agents else {})
    for reach in _REACHES:
        sides = [
            reader.runs(filters | {bound: run.started_at // 1000}, apps, None, reach) for bound in ("until", "since")
        ]
        alike = [each for runs, _ in sides for each in runs if _is_alike(run, each)]
        marks = table.marks(engine, [run.id, *(each.id for each in alike)], [*found.tenants, run.app])
        bad = {mark.run_id: mark.name for mark in bad_marks(marks, lower_is_better) if mark.run_id != run.id}
        good = [each for each in alike if each.id not in bad and not (problems and problems <= set(each.problems))]
        if any(problems.isdisjoint(each.problems) for each in good) or not any(more for _, more in sides):
            break
    if not good:
        return NearestSuccess(None, _why_none(len(alike), set(bad.values())))
    scored = {mark.run_id for mark in marks}
    best = max(good, key=lambda other: _nearness(run, other, other.id in scored))
    shares = "Every successful run like this one shares a problem with it. This one shares the fewest."
    return NearestSuccess(best, None if problems.isdisjoint(best.problems) else shares)


def _is_alike(run: Run, other: Run) -> bool:
    return other.id != run.id and (other.name == run.name or not set(other.agents).isdisjoint(run.agents))


def _nearness(run: Run, other: Run, is_scored: bool) -> tuple[float, ...]:
    from rapidfuzz.distance import Indel

    return (
        -len({*run.problems} & {*other.problems}),
        other.name == run.name,
        Indel.normalized_similarity(run.input_summary or "", other.input_summary or ""),
        -len(other.problems),
        is_scored,
        len({*run.agents, *run.tools} & {*other.agents, *other.tools}),
        -abs(other.started_at - run.started_at),
    )


def _why_none(alike: int, bad_scores: set[str]) -> str:
    if not alike:
        return "No other run like this one ended ok."
    if not bad_scores:
        return "The runs like this one that ended ok all have its problems."
    names = ", ".join(sorted(bad_scores)[:3])
    return f"The runs like this one that ended ok all have its problems or a bad score ({names})."
