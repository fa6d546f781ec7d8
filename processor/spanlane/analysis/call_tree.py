"""A run's steps as a tree, with each subtree's totals. Steps are known by their place in the run's list."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from spanlane.runs.model import ERROR, Assembled, Step
from spanlane.runs.sums import known_sum
from spanlane.runs.tree import MAX_FINDINGS

TOP = -1
"""The parent of the roots."""


class Totals(Struct, gc=False):
    spans: int
    errors: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unpriced_calls: int
    start_ms: float
    """Both times count from the run's start."""
    end_ms: float


class CallTree:
    """Parent links come from the sender, so nothing here recurses or trusts them to end."""

    def __init__(self, run: Assembled) -> None:
        self.steps = steps = run.steps
        self._time(run)
        self.places = dict(zip([step.span_id for step in reversed(steps)], range(len(steps) - 1, -1, -1), strict=True))
        """Each id leads to the first step that has it."""
        self.parents = [self.places.get(step.parent_span_id or "", TOP) for step in steps]
        self.namesakes: defaultdict[str, list[int]] = defaultdict(list)
        if len(self.places) < len(steps):
            self._link_duplicate_ids()
        self.orphans = self._adopt({each.span_id for each in run.run.findings if each.kind == "orphan_span"})
        self._link(range(len(steps)))

    @staticmethod
    def of(run: Assembled) -> "CallTree":
        if (calls := run.memo.get("calls")) is None:
            calls = run.memo["calls"] = CallTree(run)
        assert isinstance(calls, CallTree)
        return calls

    def place(self, span_id: str, nth: int = 0) -> int | None:
        places = self.namesakes.get(span_id) or ([self.places[span_id]] if span_id in self.places else [])
        return places[nth] if nth < len(places) else None

    def nth(self, place: int) -> int:
        return self.namesakes.get(self.steps[place].span_id, [place]).index(place)

    def key(self, place: int) -> str:
        """A key names a step, and stays the same as the run grows."""
        nth = self.nth(place)
        return self.steps[place].span_id + (f"-{nth}" if nth else "")

    def named(self, key: str) -> int | None:
        span_id, _, nth = key.partition("-")
        return self.place(span_id, int(nth or 0))

    def title(self, place: int) -> str:
        return self.steps[place].name

    def gist(self, place: int) -> str | None:
        """A tree that tells what its steps did gives a few words here."""
        return None

    def totals(self, place: int) -> Totals:
        return self._totals.get(place) or self.sum([], place)

    def has_errors(self, place: int) -> bool:
        return self._totals[place].errors > 0 if place in self._totals else self.steps[place].status == ERROR

    def sum(self, subtrees: Sequence[int], *alone: int) -> Totals:
        """Add up some whole subtrees, and some steps without what is under them."""
        whole = [self._totals[place] for place in subtrees if place in self._totals]
        single = [*alone, *[place for place in subtrees if place not in self._totals]]
        steps = [self.steps[place] for place in single]
        parts: list[Step | Totals] = [*steps, *whole]
        return Totals(
            len(steps) + sum(each.spans for each in whole),
            [step.status for step in steps].count(ERROR) + sum(each.errors for each in whole),
            known_sum([part.input_tokens for part in parts]),
            known_sum([part.output_tokens for part in parts]),
            known_sum([part.cost_usd for part in parts]),
            sum([part.unpriced_calls for part in parts]),
            min([self.starts[place] for place in single] + [each.start_ms for each in whole]),
            max(map(self.ends.__getitem__, [*alone, *subtrees])),
        )

    def _time(self, run: Assembled) -> None:
        zero = run.run.started_at
        self.starts = [(step.started_at - zero) / 1e6 for step in self.steps]
        self.ends = [start + step.duration_ms for start, step in zip(self.starts, self.steps, strict=True)]
        """Each reaches to the end of the step's last descendant."""

    def _link(self, members: Sequence[int]) -> None:
        self.members = members
        """These are the places of the steps in the tree, in the order of their starts."""
        self.children: dict[int, list[int]] = {}
        self._totals: dict[int, Totals] = {}
        self.branches = self._branches()
        """TOP, then the steps that have children, parents first."""
        for place in reversed(self.branches):
            if place != TOP:
                self._totals[place] = totals = self.sum(self.children[place], place)
                self.ends[place] = totals.end_ms

    def _link_duplicate_ids(self) -> None:
        """Of parents that share an id, a step belongs to the one that it started in."""
        for place, step in enumerate(self.steps):
            if (first := self.places[step.span_id]) != place:
                self.namesakes.setdefault(step.span_id, [first]).append(place)
        for place, step in enumerate(self.steps):
            for other in self.namesakes.get(step.parent_span_id or "", [])[:100]:
                if other != place and self.starts[other] <= self.starts[place] <= self.ends[other]:
                    self.parents[place] = other
                    break

    def _adopt(self, reported: set[str]) -> set[int]:
        """Put the steps whose parent is missing under the first root, and return them."""
        tops = [place for place, parent in enumerate(self.parents) if parent == TOP]
        lost = [place for place in tops if self.steps[place].parent_span_id]
        # A remote parent is missing too, and only the findings tell them apart. Those stop at a limit.
        named = [place for place in lost if self.steps[place].span_id in reported]
        unlisted_after = named[-1] if named and len(reported) >= MAX_FINDINGS else len(self.steps)
        orphans = {*named, *[place for place in lost if place > unlisted_after]}
        self._root = next((place for place in tops if place not in orphans), TOP)
        for place in orphans:
            self.parents[place] = self._root
        return orphans

    def _branches(self) -> list[int]:
        """This also fills in `children`."""
        children: defaultdict[int, list[int]] = defaultdict(list)
        for place in self.members:
            children[self.parents[place]].append(place)
        if cut := self._cut_cycles(list(children)):
            self.orphans |= cut
            return self._branches()
        self.children = {TOP: [], **children}
        branches = [TOP]
        for place in branches:
            branches += filter(children.__contains__, self.children[place])
        return branches

    def _cut_cycles(self, branches: list[int]) -> set[int]:
        climbed_from: dict[int, int] = {}
        cut = set()
        for start in branches:
            place = start
            while place != TOP and place not in climbed_from:
                climbed_from[place] = start
                place = self.parents[place]
            if place != TOP and climbed_from[place] == start:
                self.parents[place] = self._root
                cut.add(place)
        return cut
