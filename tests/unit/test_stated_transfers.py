"""The GenAI conventions' `gen_ai.transfer.*` says whether a tool hands over or calls, whatever the tool's name."""

from sketch import Sketch, agent, chat, tool


def transfer(name, mode, target, *more, kind="agent", **options):
    stated = {"mode": mode, "target.name": target, "target.type": kind}
    return tool(name, *more, attributes={f"gen_ai.transfer.{key}": value for key, value in stated.items()}, **options)


def handoffs(sketch):
    return [each[1:] for each in sketch.data("handoff", "from_agent", "to_agent")]


def billing(start, end):
    return agent("billing", start, end, chat(start + 1, end - 1))


def test_passing_control_is_a_handoff():
    escalate = transfer("escalate", "pass_control", "billing", 20, 25)
    sketch = Sketch(agent("desk", 0, 100, chat(1, 19, asks=["escalate"]), escalate, billing(30, 90)))
    assert handoffs(sketch) == [("desk", "billing")]
    assert sketch.run["tool_calls"] == 0


def test_passing_control_is_a_handoff_though_the_target_left_no_span():
    sketch = Sketch(agent("desk", 0, 30, chat(1, 19), transfer("escalate", "pass_control", "billing", 20, 25)))
    assert handoffs(sketch) == [("desk", "billing")]


def test_a_transfer_that_failed_is_no_handoff():
    escalate = transfer("escalate", "pass_control", "billing", 20, 25, error="Refused")
    assert handoffs(Sketch(agent("desk", 0, 50, chat(1, 19), escalate, chat(26, 49)))) == []


def test_returning_to_the_caller_is_no_handoff_whatever_the_tool_is_called():
    name = "transfer_to_billing"
    called = transfer(name, "return_to_caller", "billing", 20, 95, billing(30, 90))
    sketch = Sketch(agent("desk", 0, 100, chat(1, 19, asks=[name]), called))
    assert handoffs(sketch) == []
    assert sketch.data("agent_start", "parent_agent") == [("desk", None), ("billing", "desk")]
