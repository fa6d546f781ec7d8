"""The recordings, read and assembled without a server."""

from collections import defaultdict
from functools import cache

import pytest
from sketch import PRICES
from spanlane.analysis.detail import step_detail, with_layers
from spanlane.analysis.recorder import recording_of
from spanlane.ingest.prepare import prepare
from spanlane.runs import assemble
from truth import RECORDINGS, requests_of

CASES = sorted(path.parent for path in RECORDINGS.glob("*/truth.json"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@cache
def _read(case):
    spans, records = defaultdict(list), defaultdict(list)
    for signal, body in requests_of(case):
        arrival, _ = prepare(body, signal, True, "")
        for record, span in zip(arrival.records, arrival.spans, strict=True):
            spans[record.trace_id].append(span)
            records[record.trace_id, record.span_id].append(record)
    return spans, records


def traces_of(case):
    """The normalized spans of each trace, by its id."""
    return _read(case)[0]


def run_of(case, run_id):
    return assemble(run_id, "", traces_of(case)[run_id], PRICES)


def details_of(case, whole):
    """Each step of a run with its content, as the step's own page shows it."""
    records = _read(case)[1]

    def read(span_id):
        return records[whole.run.id, span_id]

    return [
        with_layers(step_detail(step, source, read(step.span_id)), whole, n, read)
        for n, (step, source) in enumerate(zip(whole.steps, whole.sources, strict=True))
    ]


def recording(case, run_id):
    """What the API would give a rerun of this run."""
    records = _read(case)[1]
    spans = [(span_id, found) for (trace_id, span_id), found in records.items() if trace_id == run_id]
    return recording_of(run_of(case, run_id), spans)
