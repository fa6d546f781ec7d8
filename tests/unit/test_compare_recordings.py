"""Real frameworks' runs don't diverge from themselves, and their prompts can be read."""

import re
from collections import defaultdict
from functools import cache
from itertools import pairwise, permutations

import pytest
from sketch import PRICES
from spanlane.analysis.align import Side
from spanlane.analysis.comparable import comparable_parts, digests
from spanlane.analysis.compare import Alignment
from spanlane.analysis.decisions import first_decision
from spanlane.analysis.detail import step_detail, with_layers
from spanlane.analysis.prompt_diff import diff_prompts, layers_of, previous_call, prompt_of
from spanlane.analysis.volatile import Masker
from spanlane.ingest.prepare import prepare
from spanlane.normalize.messages import has_content
from spanlane.normalize.values import loads
from spanlane.runs import assemble
from truth import RECORDINGS, requests_of, truths_of

CASES = sorted(path.parent for path in RECORDINGS.glob("*/truth.json"))
GENERATED = re.compile(
    r"(?<=[nN]ano\":)(?P<nanos> ?\"?\d{19})|(?P<day>\b20\d\d-\d\d-\d\d(?=[T ]\d\d:))"
    r"|(?:(?<=\bcall_)|(?<=chatcmpl-)|(?<=\bresp_))[0-9a-f]*\d[0-9a-f]*\b|(?<=at 0x)[0-9a-f]+"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=Id\":\")[0-9a-f]{16,32}|(?<=Id\": \")[0-9a-f]{16,32}"
)
SHUFFLED = str.maketrans("123456789abcdef", "234567891bcdefa")


def fresh(match):
    if match["nanos"]:
        return match[0][:-19] + str(int(match[0][-19:]) + 987_654_321_000)
    return "2031-02-03" if match["day"] else match[0].translate(SHUFFLED)


class Recorded:
    def __init__(self, trace_id, pairs):
        self.run = assemble(trace_id, "", [span for _, span in pairs], PRICES)
        self.records = defaultdict(list)
        for record, _ in pairs:
            self.records[record.span_id].append(record)

    def step(self, n):
        return self.run.steps[n], self.run.sources[n], self.records[self.run.steps[n].span_id]

    def parts(self, n):
        return comparable_parts(self.run, n, self.records.get, Masker(self.run))

    def prompt(self, n):
        return prompt_of([step_detail(*self.step(layer)) for layer in layers_of(self.run, n)])


def runs_of(case, change=lambda text: text):
    traces = defaultdict(list)
    for signal, body in requests_of(case):
        arrival, _ = prepare(change(body.decode()).encode(), signal, True, "")
        for record, span in zip(arrival.records, arrival.spans, strict=True):
            traces[record.trace_id].append((record, span))
    return {trace_id: Recorded(trace_id, pairs) for trace_id, pairs in traces.items()}


originals = cache(runs_of)


def sides(*runs):
    return tuple(Side(each.run, digests(each.run, each.records.items())) for each in runs)


def decision(a, b):
    return first_decision(sides(a, b), (a.parts, b.parts), (a.run.run.prompts, b.run.run.prompts))


def divergence(a, b):
    aligned = Alignment(*sides(a, b))
    return aligned.first(lambda x, y: (a.parts(x), b.parts(y)))[1]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_fresh_ids_and_times_are_no_divergence(case):
    runs, copies = originals(case), runs_of(case, lambda text: GENERATED.sub(fresh, text))
    ids = [truth["trace_id"] for truth in truths_of(case)]
    assert [found for each in ids if (found := divergence(runs[each], copies[each.translate(SHUFFLED)]))] == []
    assert divergence(runs[ids[0]], runs[ids[-1]]) or len(ids) == 1
    assert [found for each in ids if (found := decision(runs[each], copies[each.translate(SHUFFLED)]))] == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_runs_that_use_other_tools_differ_in_a_decision(case):
    for a, b in permutations(list(originals(case).values())[:3], 2):
        found = decision(a, b)
        assert found or set(a.run.run.tools) == set(b.run.run.tools)
        if found:
            row = Alignment(*sides(a, b)).side_by_side(found.a, found.b)[1]
            assert [step and step.span_id for step in (row.a, row.b)] == [found.a, found.b]
            assert "None" not in found.reason.partition(":")[0]


def is_envelope(text):
    value = loads(text or "")
    if type(value) is list and value:
        value = value[0]
    marks = {"choices", "candidates", "generations", "output", "role", "usage"}
    return type(value) is dict and not marks.isdisjoint(value)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_model_call_shows_what_any_layer_recorded_and_never_an_envelope(case):
    for each in originals(case).values():
        run = each.run
        assert not re.match(r'\[?\{"(id|role|output|choices|object)"', run.run.output_summary or "")
        calls = [n for n, step in enumerate(run.steps) if step.kind == "llm"]
        recorded = {n for n, source in enumerate(run.sources) if source.facts.kind == "llm"}
        assert recorded <= {layer for n in calls for layer in layers_of(run, n)}
        for n in calls:
            shown = with_layers(step_detail(*each.step(n)), run, n, each.records.get)
            layers = [step_detail(*each.step(layer)) for layer in layers_of(run, n) if layer in recorded]
            assert not is_envelope(shown.output)
            assert has_content(shown.input_messages) == any(has_content(one.input_messages) for one in layers)
            if shown.status == "ok":
                # A span around several calls holds the reply of the last, which an earlier call must not show.
                of_later = {run.steps[layer].span_id for m in calls if m > n for layer in layers_of(run, m)}
                replies = [one.output_messages for one in layers if one.span_id not in of_later]
                assert has_content(shown.output_messages) == any(map(has_content, replies))
            system = [message for message in shown.input_messages if message["role"] == "system"]
            assert all(system.count(message) == 1 for message in system)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_no_two_runs_diverge_at_a_generated_id_or_an_unrecorded_prompt(case):
    runs = [originals(case)[truth["trace_id"]] for truth in truths_of(case)]
    failed = [each for each in runs if each.run.run.status == "error"]
    for a, b in [*pairwise(runs), *((each, runs[0]) for each in failed)]:
        if found := divergence(a, b):
            assert not re.search(r"run_id: |differs at messages: (nothing|.* → nothing$)", found.reason)


@pytest.mark.parametrize("case", [case for case in CASES if "private" in case.name], ids=lambda case: case.name)
def test_a_prompt_that_was_not_recorded_is_never_called_unchanged(case):
    states = set()
    for each in originals(case).values():
        for n, step in enumerate(each.run.steps):
            if step.kind == "llm":
                before = previous_call(each.run, n)
                states.add(diff_prompts("", each.prompt(n), "", None if before is None else each.prompt(before)).state)
    assert states == {"not_captured"}


@pytest.mark.parametrize(
    "name",
    [
        "agent-framework",
        "google-adk+schema1",
        "langgraph+langfuse",
        "pydantic-ai+openinference",
        "strands",
        "vercel-ai+v5",
    ],
)
def test_a_tool_that_ran_is_among_the_definitions(name):
    each = next(each for each in originals(RECORDINGS / name).values() if each.run.run.tools)
    calls = [n for n, step in enumerate(each.run.steps) if step.kind == "llm"]
    assert set(each.run.run.tools) & {tool for n in calls for tool in each.prompt(n).tools}
