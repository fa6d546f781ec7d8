"""Compare two sets of runs: choose the sides, test what differs, and put the most important first."""

from typing import NamedTuple

import pyarrow as pa

from spanlane.analysis import shifts
from spanlane.analysis.chance import FALSE_ALARM_RATE, Sample
from spanlane.analysis.shifts import Shift, Trait
from spanlane.features.changes import measures, prompts, traits, wording
from spanlane.features.changes.model import Changes, Difference, PromptChange, SideTotals
from spanlane.features.compare.content import Content
from spanlane.store import problems
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FilterError
from spanlane.store.filter_language import Term, parse, write_term
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps
from spanlane.store.stats import sides as store
from spanlane.store.stats.model import Figures
from spanlane.store.stats.selection import matching

MIN_RUNS = 20
"""With fewer runs on a side, only a stark difference can be told from chance."""
MAX_DIFFERENCES = 20
_WEIGHTS = {"problem": 2, "status": 2, "score": 1.5, "tool": 2, "agent": 2, "skill": 2, "edge": 1, "model": 0.5}
"""How much a change of each field matters beside another of the same size."""
_OTHER_WEIGHT = 0.25


class Found(NamedTuple):
    shifts: list[Shift]
    measures: list[Difference]
    swaps: list[prompts.Swap]


def examine(
    runs: pa.Table, scores: pa.Table, totals: store.Totals, defining: set[Term], lower_is_better: frozenset[str]
) -> Found:
    """Test the sampled runs. The fields of the `defining` terms are left out."""
    sample, figures = measures.sample_of(runs), SideTotals(totals.a, totals.b)
    if not (sample.runs_a and sample.runs_b):
        return Found([], [], [])
    left_out = {
        f"score.{term.value}" if term.field.name == "score" else term.field.name for term in defining if term.field
    }
    every_trait = traits.of_runs(runs)
    shared = {trait: places for trait, places in every_trait.items() if trait.field not in left_out}
    users = {} if left_out & {"user", "session"} else traits.of_users(runs, sample)
    measured = [
        *measures.scores(scores, figures, lower_is_better),
        *measures.cost(sample, runs, totals.mean_costs),
        *measures.duration(sample, runs, figures),
    ]
    swaps = list(prompts.swaps(runs, sample))
    threshold = FALSE_ALARM_RATE / max(len(shared) + len(users) + len(measured) + len(swaps), 1)

    moved = shifts.find(sample, shared, threshold)
    moved += shifts.find(sample.by_session(), users, threshold) if users else []
    named = {Trait(term.field.name, term.value) for term in defining if term.field}
    given = shifts.find(sample, {trait: every_trait[trait] for trait in named & every_trait.keys()}, 1)
    moved = shifts.said_once(sample, moved, given)

    passed: dict[str, Difference] = {}
    tests = [(each, each.difference) for each in measured if each.difference and each.difference.field not in left_out]
    for test, found in tests:
        if test.p <= threshold:
            passed.setdefault(found.field, found)
    # One user's spending can't be told from chance. It is worth a remark once the sides are known to differ.
    for test, found in tests:
        if test.from_one_user and (moved or passed) and found.field not in passed:
            found.worse = False
            passed[found.field] = found
    # Between releases or prompt versions, a new prompt is a fact that needs no test.
    is_stated = bool(left_out & {"release", "prompt"}) and _is_small(sample)
    swaps = [each for each in swaps if each.p <= threshold or (each.is_whole and is_stated)]
    return Found(moved, list(passed.values()), swaps)


def _is_small(sample: Sample) -> bool:
    return min(sample.runs_a, sample.runs_b) < MIN_RUNS


def _joined(*filters: str) -> str:
    return " ".join(each.strip() for each in filters if each.strip())


def _opposite(text: str) -> str:
    terms = parse(text)
    if len(terms) != 1:
        raise FilterError("Give both a and b, or one of them with a single term, to compare it with the rest.")
    return str(terms[0]._replace(negated=not terms[0].negated))


def _importance(found: Difference) -> float:
    weight = _WEIGHTS.get(found.field.partition(".")[0], _OTHER_WEIGHT)
    return shifts.size_of(found.a, found.b) * weight * (2 if found.worse else 1)


class Comparer:
    def __init__(self, engine: Engine, reader: Reader, lower_is_better: frozenset[str]) -> None:
        self._engine, self._reader, self._lower_is_better = engine, reader, lower_is_better
        self._content = Content(engine, reader)

    def changes(self, a: str, b: str, within: str, apps: Apps) -> Changes:
        """With no sides, this compares the last two releases. A lone side is compared with the rest."""
        if a or b:
            a, b = a or _opposite(b), b or _opposite(a)
            return self._compare(_joined(within, a), _joined(within, b), apps)
        if not (newest := store.newest_releases(self._engine, matching(self._engine, within, apps))):
            note = "There are no two releases of one app to compare. Choose the sides with a and b."
            return Changes(note=note, summary=[note], totals=SideTotals(Figures(), Figures()))
        app, *releases = newest
        if not any(term.field and term.field.name == "app" and not term.negated for term in parse(within)):
            within = _joined(within, write_term("app", app))
        a, b = (_joined(within, write_term("release", each)) for each in releases)
        return self._compare(a, b, apps)

    def _compare(self, a: str, b: str, apps: Apps) -> Changes:
        engine = self._engine
        sides = store.Sides(matching(engine, a, apps), matching(engine, b, apps))
        totals = store.totals(engine, sides)
        terms_a, terms_b = set(parse(a)), set(parse(b))
        releases = _release(terms_a - terms_b), _release(terms_b - terms_a)
        result = Changes(a=a, b=b, totals=SideTotals(totals.a, totals.b))
        result.releases = (releases[0], releases[1]) if releases[0] and releases[1] else None
        result.enough = min(totals.a.runs, totals.b.runs) >= MIN_RUNS
        if totals.a.runs and totals.b.runs:
            runs, scores = store.sample(engine, sides, totals.a.runs, totals.b.runs), store.scores(engine, sides)
            totals.a.scores, totals.b.scores = store.mean_scores(scores, False), store.mean_scores(scores, True)
            if runs.num_rows:
                found = examine(runs, scores, totals, terms_a ^ terms_b, self._lower_is_better)
                result.differences = self._differences(found, sides, result, apps)
                result.prompts = [self._prompt(each, a, b, apps) for each in found.swaps]
        result.worse = any(each.worse for each in result.differences)
        result.summary = [each.text for each in result.differences] + [each.text for each in result.prompts]
        if result.summary and result.releases:
            result.summary[0] = wording.since(result.releases[1], result.summary[0])
        if not result.enough:
            counts = f"{wording.plural(totals.a.runs, 'run')} against {totals.b.runs:,}"
            result.note = f"There are too few runs to tell much: {counts}. Each side needs at least {MIN_RUNS}."
            result.summary.append(result.note)
        elif not result.summary:
            result.summary = ["Nothing differs by more than chance."]
        return result

    def _differences(self, found: Found, sides: store.Sides, result: Changes, apps: Apps) -> list[Difference]:
        """The tests may have read a sample, so all the runs are counted here."""
        ids = [trait.value for each in found.shifts for trait in (each.trait, *each.also) if trait.field == "problem"]
        titles = problems.titles(self._engine, ids, apps) if ids else {}
        pairs: list[tuple[Difference, Shift | None]] = []
        for each in found.shifts:
            also = [write_term(*trait) for trait in (*each.also, each.replaced) if trait]
            worse = each.change > 0 and each.trait.field in ("problem", "status")
            term, field = write_term(*each.trait), each.trait.field
            pairs.append((Difference(term=term, field=field, a=each.a, b=each.b, worse=worse, also=also), each))
        pairs.sort(key=lambda pair: (not pair[0].worse, -_importance(pair[0])))
        pairs = [*((each, None) for each in found.measures), *pairs][:MAX_DIFFERENCES]
        counts = store.count(self._engine, sides, [difference.term for difference, _ in pairs])
        for (difference, shift), count in zip(pairs, counts, strict=True):
            difference.runs_a, difference.runs_b = count.runs_a, count.runs_b
            difference.a = min(count.runs_a / result.totals.a.runs, 1)
            difference.b = min(count.runs_b / result.totals.b.runs, 1)
            side, difference.users = (
                (result.b, count.users_b) if difference.b >= difference.a else (result.a, count.users_a)
            )
            difference.filter = _joined(side or "", difference.term)
            if shift:
                trait = shift.trait._replace(value=titles.get(shift.trait.value, shift.trait.value))
                twins = [titles.get(each.value) or write_term(*each) for each in shift.also]
                difference.text = wording.of_trait(trait, difference, shift.replaced, twins)
        return sorted((difference for difference, _ in pairs), key=_importance, reverse=True)

    def _prompt(self, swap: prompts.Swap, a: str, b: str, apps: Apps) -> PromptChange:
        diff = prompts.diff(self._reader, self._content, swap, apps)
        filters = _joined(a, write_term("prompt", swap.a)), _joined(b, write_term("prompt", swap.b))
        return PromptChange(swap.agent, swap.a, swap.b, f"The prompt of `{swap.agent}` changed.", diff, *filters)


def _release(terms: set[Term]) -> str | None:
    stated = (term for term in terms if term.field and term.field.name == "release" and term.operator == ":")
    return next((term.value for term in stated if not term.negated), None)
