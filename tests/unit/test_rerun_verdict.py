"""A rerun counts as a fix only on evidence."""

from types import SimpleNamespace

import pytest
from spanlane.rerun.matching import Divergence
from spanlane.rerun.verdict import judge

LIVE = SimpleNamespace(calls=1, refusal=None, failures=0)
DIVERGED = Divergence("aa11", None, "the prompt changed")


def run(*problems, status="ok"):
    found = [{"id": id_, "kind": kind, "place": place, "title": id_} for id_, kind, place in problems]
    ids = [each["id"] for each in found]
    return {"occurrences": found, "problems": ids, "status": status, "llm_calls": 2, "error": None}


CRASH, TOOL, OTHER = ("a1", "error", "main"), ("b1", "tool_error", "find"), ("b2", "tool_error", "find")


@pytest.mark.parametrize(
    ("before", "after", "more", "kind"),
    [
        ([CRASH], [run()], {}, "fixed"),
        ([CRASH], [], {}, "unchecked"),
        ([CRASH], [run(status="running")], {}, "unchecked"),
        ([CRASH], [run(status="error")], {}, "failed"),
        ([CRASH], [run(), run(CRASH)], {"exit_code": 1}, "still"),
        ([CRASH], [run()], {"exit_code": 1, "divergence": DIVERGED}, "failed"),
        ([CRASH], [run()], {"exit_code": 1, "divergence": DIVERGED, "requests": 3}, "diverged"),
        ([CRASH], [run()], {"divergence": DIVERGED}, "diverged"),
        ([TOOL], [run()], {"tools": "recorded"}, "still"),
        ([TOOL], [run(OTHER)], {"fork": LIVE}, "still"),
        ([TOOL, OTHER], [run(OTHER)], {"fork": LIVE, "filter_": "app:shop problem:B1"}, "fixed"),
        ([TOOL, OTHER], [run(OTHER)], {"fork": LIVE, "filter_": "-problem:b1"}, "still"),
        ([("c1", "tool_loop", "find")], [run()], {}, "still"),
        ([("d1", "context_growth", "Clerk")], [run()], {"fork": LIVE}, "unchecked"),
        ([], [], {}, "same"),
        ([], [], {"fork": LIVE, "divergence": DIVERGED}, "diverged"),
    ],
)
def test_verdict(before, after, more, kind):
    outcome = SimpleNamespace(matched=2, divergence=more.get("divergence"))
    result = SimpleNamespace(outcome=outcome, exit_code=more.get("exit_code", 0), requests=more.get("requests", 2))
    tools = more.get("tools", "live")
    assert judge(run(*before), more.get("filter_", ""), result, more.get("fork"), tools, after).kind == kind
