"""The spans behind the steps of a run that was loaded from its row, read as they are asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from spanlane.normalize.model import Span
from spanlane.runs.model import Assembled, Step
from spanlane.runs.tree import Tree
from spanlane.store import records
from spanlane.store.engines.engine import Engine

PAGE_STEPS = 256
_PAGES_ALWAYS, _STEPS_A_PAGE_MORE = 4, 8 * PAGE_STEPS
"""Once about an eighth of a run has been read by pages, the caller is taken to want all of it."""


class StepSources(Sequence[Span]):
    """One step's span is read with its neighbours'. Going through all of them assembles the run again."""

    def __init__(self, engine: Engine, run: Assembled, through: int, assembled: Callable[[], Assembled]) -> None:
        """The run has its records up to the batch `through`. `assembled` keeps its answer."""
        self._engine, self._run_id, self._steps, self._through = engine, run.run.id, run.steps, through
        self._assembled = assembled
        self._pages: dict[int, list[Span | None]] = {}
        # How far a wrong clock is put back depends on all the records.
        self._by_pages = all(finding.kind != "bad_timestamps" for finding in run.run.findings)

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Span]:
        return iter(self._all())

    def __getitem__(self, index: Any) -> Any:
        if self._by_pages and isinstance(index, int) and 0 <= index < len(self):
            page, place = divmod(index, PAGE_STEPS)
            if page not in self._pages and len(self._pages) < _PAGES_ALWAYS + len(self) // _STEPS_A_PAGE_MORE:
                self._pages[page] = self._read(self._steps[page * PAGE_STEPS : (page + 1) * PAGE_STEPS])
            if page in self._pages and (span := self._pages[page][place]):
                return span
        return self._all()[index]

    def _all(self) -> Sequence[Span]:
        self._by_pages = False
        return self._assembled().sources

    def _read(self, steps: list[Step]) -> list[Span | None]:
        ids = ", ".join(f"'{bytes.fromhex(step.span_id).hex()}'" for step in steps)
        found = records.read_spans(self._engine, [self._run_id], through=self._through, only=f"span_id IN ({ids})")
        by_id = defaultdict[str, list[Span]](list)
        for stored in found.values():
            for record in stored.spans:
                by_id[record.span_id].append(record)
        return [span_of(by_id[step.span_id]) for step in steps]


def span_of(own: list[Span]) -> Span | None:
    """The one span that the records of a span id make. A logged step also depends on the rest of its run."""
    if any(record.facts.logged for record in own):
        return None
    nodes = Tree(own).timeline
    return nodes[0].span if len(nodes) == 1 else None
