"""A tool result that is plainly an error is a failed call, whatever the span's status."""

import json
import random

import pytest
from sketch import Sketch, agent, chat, step, tool

TRACEBACK = 'Traceback (most recent call last):\r\n  File "a.py", line 3, in f\r\n    g()\r\ndb.Locked: table 7\r\n'
TEXT = [{"type": "text", "text": "No such order"}]

ERRORS = [
    ("Error: user not found", "Error: user not found"),
    ("\n ERROR: 42 rows rejected", "ERROR: 42 rows rejected"),
    ("Error: 10.0.0.7 is unreachable", "Error: 10.0.0.7 is unreachable"),
    ("Error: no seats left", "Error: no seats left"),
    ("Error code: 429 - slow down", "Error code: 429 - slow down"),
    ("Error executing tool refund", "Error executing tool refund"),
    ("Error fetching the page: 503", "Error fetching the page: 503"),
    ("An error occurred while running the tool.", "An error occurred while running the tool."),
    ("MCP error -32602: bad id", "MCP error -32602: bad id"),
    ("Failed to connect to the database", "Failed to connect to the database"),
    ("错误\uff1a订单不存在", "错误\uff1a订单不存在"),
    ("Error: 2.5 is not a whole number", "Error: 2.5 is not a whole number"),
    ({"result": "Error: no seats"}, "Error: no seats"),
    ({"output": {"error": "No such order"}}, "No such order"),
    ({"content": [{"type": "text", "text": "Error: no seats"}]}, "Error: no seats"),
    ("KeyError: 0", "KeyError: 0"),
    ("ValueError('bad date')", "ValueError: bad date"),
    ("java.io.IOException: closed", "java.io.IOException: closed"),
    (TRACEBACK, "db.Locked: table 7"),
    ({"error": "No such order"}, "No such order"),
    ("{'error': 'No such order'}", "No such order"),
    ({"order_id": 7, "error": "No such order"}, "No such order"),
    ({"error": {"type": "not_found", "message": "No such order"}}, "not_found: No such order"),
    ({"error": True, "message": "No such order"}, "No such order"),
    ({"result": None, "error": "No such order"}, "No such order"),
    ({"status": "error", "error_message": "No such order"}, "No such order"),
    ({"success": False, "message": "No such order"}, "No such order"),
    ({"data": None, "errors": [{"message": "No such order"}]}, "No such order"),
    ({"content": TEXT, "isError": True}, "No such order"),
    ({"tool_call_id": "c", "status": "error", "content": "No such order"}, "No such order"),
    ({"type": "error-text", "value": "No such order"}, "No such order"),
]
HEALTHY = [
    "Error handling: a guide",
    "Error rates fell by 3% this week.",
    "Error 404 means that the page is missing.",
    "Errors: 0",
    "Error: none",
    "Error: 0",
    "Error: 0.03",
    "StandardError: 0.3",
    "Exceptional service!",
    "Exception requests go to a manager.",
    "The log says Error: disk full",
    "ValueError is raised for a bad date.",
    "Failed to Launch\nA film of 2006.",
    *({"error": nothing} for nothing in (None, "", False, 0, 0.02, "none", {}, [], {"code": 0, "message": "fine"})),
    {"error": None, "result": "Error: this is the page's title"},
    {"error": "one shard was slow", "results": [1]},
    {"success": True, "error": "retried once"},
    {"job": "nightly", "status": "failed", "error": "out of memory"},
    {"host": "db-1", "status": "error"},
    {"errors": [{"message": "unused import"}]},
    {"error_count": 3},
    [{"error": "disk full"}],
    {"content": TEXT, "isError": False},
]


def asking(start, call_id="c"):
    reply = [{"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": "find"}]}]
    return chat(start, start + 1, attributes={"gen_ai.output.messages": reply})


def told(start, result, call_id="c", **flags):
    part = {"type": "tool_call_response", "id": call_id, "response": result} | flags
    return chat(start, start + 1, attributes={"gen_ai.input.messages": [{"role": "tool", "parts": [part]}]})


def tools_of(sketch):
    return [(each["status"], each["error"], each["error_inferred"]) for each in sketch.steps if each["kind"] == "tool"]


@pytest.mark.parametrize(("result", "error"), ERRORS + [(each, None) for each in HEALTHY], ids=str)
def test_a_result_reads_the_same_on_a_span_in_a_later_prompt_and_with_no_span(result, error):
    for middle in [tool("find", 2, 3, result=result)], [tool("find", 2, 3)], []:
        sketch = Sketch(agent("shop", 0, 9, asking(0), *middle, told(4, result)))
        assert sketch.run["status"] == "ok"
        assert sketch.data("agent_end", "success") == [("shop", True)]
        assert sketch.data("tool_result", "success") == [("shop", error is None)]
        assert tools_of(sketch) == [("error", error, True) if error else ("ok", None, False)] * len(middle)


def test_a_flag_in_the_prompt_fails_a_tool_whose_own_result_looks_fine():
    sketch = Sketch(agent("shop", 0, 9, asking(0), tool("find", 2, 3, result="Nope"), told(4, "Nope", is_error=True)))
    assert tools_of(sketch) == [("error", "Nope", True)]
    assert [event["inferred"] for event in sketch.events if event["debug_type"] == "error"] == [True]


def test_calls_that_share_an_id_each_get_their_own_result():
    first = asking(0), tool("find", 2, 3), told(4, "Error: busy")
    second = asking(6), tool("find", 8, 9), told(10, "Found it")
    assert tools_of(Sketch(agent("shop", 0, 12, *first, *second))) == [
        ("error", "Error: busy", True),
        ("ok", None, False),
    ]


def test_what_the_sender_stated_stands():
    assert Sketch(tool("find", 0, 1, result="Error: busy")).run["status"] == "ok"
    assert tools_of(Sketch(tool("find", 0, 1, result="Error: busy", error="Locked"))) == [
        ("error", "Locked: it broke", False)
    ]
    for root in agent, step:
        died = Sketch(root("shop", 0, 9, agent("clerk", 0, 9, tool("find", 2, 9, result="Error: busy")), error="Limit"))
        assert died.run["error"] == "Limit: it broke"


def test_a_failure_with_no_reason_takes_that_of_its_result():
    failed = tool("find", 0, 1, result=TRACEBACK)
    failed[0]["status"] = {"code": 2}
    assert tools_of(Sketch(failed)) == [("error", "db.Locked: table 7", False)]


def test_a_status_on_the_message_is_a_flag():
    sketch = Sketch(agent("shop", 0, 9, asking(0), tool("find", 2, 3), told(4, "Nope", status="error")))
    assert tools_of(sketch) == [("error", "Nope", True)]


def test_an_exception_that_a_tool_caught_and_returned_is_one_failure():
    sketch = Sketch(agent("shop", 0, 9, tool("find", 2, 5, step("GET", 3, 4, error="Timeout"), result="Error: slow")))
    assert sketch.data("error", "message") == [("shop", "Error: slow")]


def test_objects_of_any_shape_are_read_without_a_fault(caplog):
    chance = random.Random(16)
    keys = ["error", "errors", "data", "status", "success", "message", "code", "type", "content", "isError", "id"]

    def value(depth):
        leaves = [None, True, False, 0, 1.5, "", "error", "Error: x", TRACEBACK]
        if not depth or chance.random() < 0.5:
            return chance.choice(leaves)
        return chance.choice([[value(depth - 1)], some(depth - 1)])

    def some(depth):
        return {key: value(depth) for key in chance.sample(keys, chance.randint(1, 3))}

    sketch = Sketch(agent("shop", 0, 999, *(tool("find", n, n + 1, result=json.dumps(some(2))) for n in range(900))))
    assert not caplog.records
    assert {(status, inferred) for status, _, inferred in tools_of(sketch)} == {("ok", False), ("error", True)}
