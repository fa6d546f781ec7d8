"""Each finding about agents on its textbook case, and none on the healthy runs that look like it."""

from collections import defaultdict

import pytest
from sketch import Sketch, agent, chat, step, tool, view
from spanlane.ingest.prepare import prepare
from truth import RECORDINGS, requests_of, truths_of

KINDS = {"tool_loop", "handoff_loop", "swallowed_error", "context_growth", "cache_break", "failure_origin"}
LONG = "All that the handbook says. " * 200
READ = "gen_ai.usage.cache_read.input_tokens"


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def answers(text):
    return {"gen_ai.output.messages": [says("assistant", text)]} if text else {}


def calls(*each):
    """An agent's tool calls in turn, each as its arguments, result and error."""
    tools = (
        tool("look", 10 * n, 10 * n + 5, args=args, result=result, error=error[0] if error else None)
        for n, (args, result, *error) in enumerate(each)
    )
    return agent("a", 0, 10 * len(each), *tools)


def relay(names, work=lambda n, at: [chat(at, at + 3)]):
    turns = []
    for n, name in enumerate(names):
        at = 20 * n
        onward = [tool(f"transfer_to_{names[n + 1]}", at + 8, at + 9)] if names[n + 1 :] else []
        turns.append(agent(name, at, at + 10, *work(n, at + 1), *onward))
    return step("flow", 0, 20 * len(names), *turns)


def after_failure(*later, told=None, answer="It is booked."):
    given = {}
    if told is not None:
        result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": told}]}
        given = {"gen_ai.input.messages": [says("user", "Book it"), *([result] if told else [])]}
    failed = tool("book", 2, 3, error="Timeout", attributes={"gen_ai.tool.call.id": "c"})
    return agent("a", 0, 20, chat(0, 1), failed, *later, chat(10, 11, attributes=given | answers(answer)))


def sizes(*tokens):
    return agent("a", 0, 1000, *(chat(2 * n, 2 * n + 1, tokens=count) for n, count in enumerate(tokens)))


def prompt(n, system, tokens=3000, read=None, apart=False):
    history = [says("user", "Help"), *[says("assistant", "Well?"), says("user", "Go on")] * n]
    given = {"gen_ai.input.messages": history if apart else [says("system", system), *history]}
    given |= {"gen_ai.system_instructions": system} if apart else {}
    return chat(2 * n, 2 * n + 1, tokens=tokens + 20 * n, attributes=given | ({} if read is None else {READ: read}))


def prompts(*systems, reads=(None, None), **options):
    return agent("a", 0, 9, *(prompt(n, system, read=reads[n], **options) for n, system in enumerate(systems)))


Q = {"q": 1}
CLOCKS = f"It is 10:01. {LONG}", f"It is 10:02. {LONG}"
FAULTY = {
    "same result": ("tool_loop", 3, calls(*[(Q, "none")] * 4)),
    "no results": ("tool_loop", 3, calls(*[(Q, None)] * 4)),
    "long content": ("tool_loop", 3, calls(*[({"q": LONG}, LONG)] * 4)),
    "two calls by turns": ("tool_loop", 4, calls(*[(Q, "x"), ({"q": 2}, "y")] * 4)),
    "to and fro": ("handoff_loop", 10, relay("ababab")),
    "a circle of three": ("handoff_loop", 13, relay("abcabcabc")),
    "a blank result": ("swallowed_error", 3, after_failure(told="{}")),
    "no result": ("swallowed_error", 3, after_failure(told="")),
    "only the answer recorded": ("swallowed_error", 3, after_failure()),
    "nothing after": ("swallowed_error", 3, agent("a", 0, 9, chat(0, 1), tool("book", 2, 3, error="Timeout"))),
    "doubling": ("context_growth", 6, sizes(1000, 2000, 4000, 8000, 16_000)),
    "never trimmed": ("context_growth", 3, sizes(*range(3000, 120_000, 3000))),
    "a clock": ("cache_break", 3, prompts(*CLOCKS)),
    "a clock in instructions": ("cache_break", 3, prompts(*CLOCKS, apart=True, reads=(0, 0))),
    "a late edit and a miss": ("cache_break", 3, prompts(f"{LONG} 1", f"{LONG} 2", reads=(2900, 0))),
    "a failure": ("failure_origin", 3, agent("a", 0, 9, chat(0, 1), tool("book", 2, 3, error="E"), error="E")),
}
HEALTHY = {
    "three calls": calls(*[(Q, "x")] * 3),
    "polling": calls(*[(Q, f"{n}%") for n in range(6)]),
    "polling until done": calls(*[(Q, "pending")] * 6, (Q, "done")),
    "paging": calls(*[({"page": n}, "more") for n in range(6)]),
    "arguments that differ late": calls(*[({"q": f"{LONG}{n}"}, "ok") for n in range(6)]),
    "results that differ late": calls(*[(Q, f"{LONG}{n}") for n in range(6)]),
    "retries that succeed": calls(*[(Q, None, "Timeout")] * 5, (Q, "x")),
    "a check between edits": calls(*[call for n in range(6) for call in ((Q, "red"), ({"edit": n}, "ok"))]),
    "no content": calls(*[(None, None)] * 6),
    "empty objects for content": calls(*[("{}", "{}")] * 6),
    "calls at once": agent("a", 0, 9, *[tool("roll", 1, 5, args=Q, result="6")] * 6),
    "a handback": relay("aba"),
    "new replies": relay("sasasasa", lambda n, at: [chat(at, at + 3, attributes=answers(f"Draft {n}"))]),
    "new tool calls": relay("sasasasa", lambda n, at: [tool("do", at, at + 3, args={"n": n})] * (n % 2)),
    "unrecorded tool calls": relay("sasasasa", lambda n, at: [tool("do", at, at + 3)] * (n % 2)),
    "unrecorded replies": relay(
        "sasasasa", lambda n, at: [chat(at, at + 3, attributes={"gen_ai.usage.output_tokens": 400})]
    ),
    "an error that was told": after_failure(told="Timeout"),
    "an error worked around": after_failure(tool("phone", 4, 5)),
    "an error owned up to": after_failure(answer="Sorry, try later."),
    "an error without content": after_failure(answer=None),
    "a conversation": sizes(*range(1000, 30_000, 900)),
    "one big document": sizes(500, 40_000, 40_200, 40_500),
    "small prompts": sizes(100, 300, 900, 2700),
    "no cache counts": prompts(LONG, LONG),
    "a cache that expired": prompts(LONG, LONG, reads=(2900, 0)),
    "a clock at the end": prompts(f"{LONG} 1", f"{LONG} 2"),
    "a hit all the same": prompts(*CLOCKS, reads=(2900, 2900)),
    "too short to cache": prompts("It is 10:01.", "It is 10:02.", tokens=200),
    "another job": prompts(LONG, "Sum up the talk so far. " * 200),
    "another agent": step("flow", 0, 9, agent("a", 0, 1, prompt(0, CLOCKS[0])), agent("b", 2, 3, prompt(1, CLOCKS[1]))),
}


def faults(top):
    findings = Sketch(top).run["findings"]
    return [(found["kind"], int(found["span_id"], 16)) for found in findings if found["kind"] in KINDS]


@pytest.mark.parametrize("case", FAULTY)
def test_a_fault_is_found_at_its_evidence(case):
    kind, number, top = FAULTY[case]
    assert faults(top) == [(kind, number)]


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_look_alike_has_none(case):
    assert faults(HEALTHY[case]) == []


@pytest.mark.parametrize("case", sorted(path.parent for path in RECORDINGS.glob("*/truth.json")), ids=lambda c: c.name)
def test_recorded_runs_raise_no_false_alarm(case):
    spans = defaultdict(list)
    for signal, body in requests_of(case):
        arrival = prepare(body, signal, True, "")[0]
        for record, span in zip(arrival.records, arrival.spans, strict=True):
            spans[record.trace_id].append(span)
    for truth in truths_of(case):
        run = view(spans[truth["trace_id"]], truth["trace_id"])["run"]
        kinds = KINDS & {found["kind"] for found in run["findings"]}
        if run["status"] == "error":
            assert kinds == {"failure_origin"}
        elif truth["status"] != "error":
            assert not kinds, (truth["scenario"], run["findings"])
