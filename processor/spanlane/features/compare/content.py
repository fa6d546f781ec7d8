"""Read what a comparison needs of a run's content, within its limits."""

from spanlane.analysis.align import Side
from spanlane.analysis.as_recorded import restore_spelling
from spanlane.analysis.comparable import Parts, comparable_parts, digests
from spanlane.analysis.detail import step_detail
from spanlane.analysis.prompt_diff import Prompt, layers_of, prompt_of
from spanlane.analysis.volatile import Masker
from spanlane.normalize.record import Record
from spanlane.runs.model import Assembled
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader

MAX_STEPS, MAX_BYTES = 100_000, 256 << 20
_WORTH_KEEPING = 200
_HELD_BYTES = 4 << 20

Held = dict[str, list[Record]]
"""A run's records by span id."""


class TooBig(Exception):
    """The run has too many steps or bytes to compare."""


class Content:
    def __init__(self, engine: Engine, reader: Reader) -> None:
        self._engine, self._reader = engine, reader

    def side(self, run: Assembled) -> tuple[Side, Held]:
        """A small run comes with its records, so that explaining a divergence needs no second read."""
        size, checksum = run_records.size_and_checksum(self._engine, run)
        if len(run.steps) > MAX_STEPS or size > MAX_BYTES:
            limits = f"{MAX_STEPS:,} steps and {MAX_BYTES >> 20} MiB"
            raise TooBig(f"Run {run.run.id} is too big to compare: the limits are {limits}")
        spans = run_records.by_span(self._engine, run, size)
        if len(run.steps) < _WORTH_KEEPING:
            held = dict(spans) if size <= _HELD_BYTES else {}
            return Side(run, digests(run, held.items() or spans)), held
        return Side(run, self._reader.derived(run, "digests", checksum, lambda: digests(run, spans))), {}

    def parts(self, run: Assembled, n: int, held: Held) -> Parts:
        return comparable_parts(
            run, n, lambda span_id: held.get(span_id) or self._reader.records(run, span_id), Masker(run)
        )

    def prompt(self, run: Assembled, index: int) -> Prompt:
        return self.prompts(run, [index])[0]

    def prompts(self, run: Assembled, calls: list[int]) -> list[Prompt]:
        """The prompts of the model calls at these places, whose layers are all read together."""
        layers = [layers_of(run, index) for index in calls]
        places = {n for each in layers for n in each}
        held = self._reader.records_of_spans(run, (run.steps[n].span_id for n in places))
        details = {n: step_detail(run.steps[n], run.sources[n], held.get(run.steps[n].span_id, [])) for n in places}
        for found in filter(None, details.values()):
            restore_spelling(found)
        return [prompt_of([detail for n in each if (detail := details[n])]) for each in layers]
