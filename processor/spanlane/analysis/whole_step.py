"""One step with all its content, as the API shows it."""

from collections.abc import Callable
from functools import cache, partial

from spanlane.analysis.detail import StepDetail, sources_of, step_detail, with_layers
from spanlane.analysis.origin import ShownStep, shown_step
from spanlane.analysis.reasons import read_as
from spanlane.normalize.record import Record
from spanlane.runs.model import Assembled


def whole_step(run: Assembled, span_id: str, nth: int, records: Callable[[str], list[Record]]) -> ShownStep | None:
    """`nth` chooses among different spans that share an id. `records` is asked at most once for each span id."""
    matches = [n for n, step in enumerate(run.steps) if step.span_id == span_id]
    if nth >= len(matches):
        return None
    read = cache(records)
    shown = shown_step(run, matches[nth], partial(_read_step, run, read))
    if shown is not None:
        shown.read_as = read_as(shown, run.sources[matches[nth]], read(span_id))
    return shown


def _read_step(run: Assembled, read: Callable[[str], list[Record]], place: int) -> StepDetail | None:
    step = run.steps[place]
    nth = sum(earlier.span_id == step.span_id for earlier in run.steps[:place])
    records = read(step.span_id)
    sources = sources_of(records)
    detail = step_detail(step, sources[nth], records) if nth < len(sources) else None
    return detail and with_layers(detail, run, place, read)
