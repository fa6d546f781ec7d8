"""Compare two sets of runs: choose the sides, test what differs, and put the most important first."""

from spanlane.analysis import shifts
from spanlane.analysis.shifts import Shift
from spanlane.features.changes import prompts, wording
from spanlane.features.changes.findings import MIN_RUNS, Found, examine
from spanlane.features.changes.model import Changes, Difference, PromptChange, SideTotals
from spanlane.features.compare.content import Content
from spanlane.store import problem_states, problems
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FilterError
from spanlane.store.filter_language import Term, parse, write_term
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps
from spanlane.store.stats import sides as store
from spanlane.store.stats.model import Figures
from spanlane.store.stats.selection import matching

MAX_DIFFERENCES = 20
_WEIGHTS = {"problem": 2, "status": 2, "score": 1.5, "tool": 2, "agent": 2, "skill": 2, "edge": 1, "model": 0.5}
"""How much a change of each field matters beside another of the same size."""
_OTHER_WEIGHT = 0.25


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
            runs, scores = store.sample(engine, totals, apps), store.scores(engine, sides)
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
        ignored = problem_states.ignored(self._engine) if ids else set()
        pairs: list[tuple[Difference, Shift | None]] = []
        for each in found.shifts:
            also = [write_term(*trait) for trait in (*each.also, each.replaced) if trait]
            failures = {trait for trait in (each.trait, *each.also) if trait.field in ("problem", "status")}
            worse = each.change > 0 and any(trait.value not in ignored for trait in failures)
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
