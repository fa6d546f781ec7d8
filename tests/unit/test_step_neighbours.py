"""What is worked out for one step from the spans near it is what the whole run gives."""

from collections import defaultdict

from msgspec.structs import replace
from recorded import CASES, run_of, traces_of
from spanlane.analysis.call_layers import call_layers, layers_of_call
from spanlane.store.step_sources import span_of


def test_a_calls_layers_are_found_from_the_steps_near_it():
    layered = settled_nearby = 0
    for case in CASES:
        for run_id in traces_of(case):
            run = run_of(case, run_id)
            right = call_layers(replace(run, memo={}))
            for place in range(len(run.steps)):
                fresh = replace(run, memo={})
                assert layers_of_call(fresh, place) == right.get(place, []), (case.name, run_id, place)
                layered += place in right
                settled_nearby += place in right and call_layers not in fresh.memo
    assert layered > settled_nearby > layered / 2


def test_a_steps_span_is_made_from_its_own_records():
    steps = made = 0
    for case in CASES:
        for run_id, records in traces_of(case).items():
            by_id = defaultdict(list)
            for record in records:
                by_id[record.span_id].append(record)
            for source in run_of(case, run_id).sources:
                span = span_of(by_id[source.span_id])
                assert span in (None, source), (case.name, run_id, source.span_id)
                steps, made = steps + 1, made + bool(span)
    assert made > 0.8 * steps
