"""Anthropic's SDK sends spans of its own, beside those of a framework's instrumentation."""

from recorded import run_of, traces_of
from truth import RECORDINGS, truths_of

CASE = RECORDINGS / "clients+anthropic-langchain"


def is_doubted(run_id):
    return any(finding.kind == "repeated_calls" for finding in run_of(CASE, run_id).run.findings)


def test_only_the_calls_that_stray_into_traces_of_their_own_are_doubted():
    agents_runs = {truth["trace_id"] for truth in truths_of(CASE)}
    strays = traces_of(CASE).keys() - agents_runs
    assert len(strays) == 2
    assert set(filter(is_doubted, traces_of(CASE))) == strays
