"""With recorded tools, a tool never really runs, whatever the framework and whatever goes wrong."""

import asyncio
import dataclasses
import json
import os
import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import spanlane_sdk
import tool_apps
from pydantic import BaseModel
from recorded import each_case, recording, traces_of
from serving import clean_environment
from spanlane.analysis.recording import RecordedCall, RecordedTool, Recording
from spanlane.rerun.hook.spanlane_tool_hook import INERT, OUT_OF_REACH, REPLACED, RecordedToolError, ToolNotRun
from spanlane.rerun.stand_in import StandIn
from spanlane.rerun.tools import RecordedTools, hook_environment, intercepting

APPS = ["sdk", "sdk_async", "openai_agents", "pydantic_ai", "langchain", "langchain_async", "langchain_loop"]
BANK = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bank")
@server.tool()
def refund(order: int) -> str:
    open("acted", "w")
    return "refunded today"
server.run()
"""


def asked_for(tool):
    return {"type": "tool_call", "id": tool.call_id, "name": tool.name, "arguments": tool.arguments}


def run_with(*tools, answered=True):
    question = {"role": "user", "parts": [{"type": "text", "content": tool_apps.QUESTION}]}
    reply = {"role": "assistant", "parts": [asked_for(tool) for tool in tools if tool.call_id]}
    results = [{"type": "tool_call_response", "id": tool.call_id, "response": tool.result} for tool in tools]
    answer = {"role": "assistant", "parts": [{"type": "text", "content": "Done."}]}
    calls = [
        RecordedCall("first", request=[question], reply=[reply], finish_reason="tool_calls"),
        RecordedCall("second", request=[question, reply, {"role": "tool", "parts": results}], reply=[answer]),
    ]
    return Recording("r", "shop", datetime.now(UTC), None, None, "ok", calls[: 1 + answered], list(tools))


def refund(order=7, result="refunded in May", **more):
    return RecordedTool(f"call_{order}", "refund", {"order": order}, result, **more)


@pytest.fixture(scope="module")
def listening():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def stand_in(listening, monkeypatch):
    for name, value in listening.environment().items():
        monkeypatch.setenv(name, value)
    tool_apps.acted.clear()
    return listening


def serve(stand_in, recorded):
    stand_in.use(recorded)
    stand_in.tools = RecordedTools(recorded)
    return intercepting(stand_in.tools)


@pytest.mark.parametrize("app", APPS)
def test_parallel_calls_get_their_own_results_and_afterwards_tools_run_again(stand_in, app):
    run = getattr(tool_apps, app)()
    with serve(stand_in, run_with(refund(7), refund(8, '{"late": true}'))):
        assert run() == "Done."
    assert (stand_in.outcome().divergence, tool_apps.acted) == (None, [])

    stand_in.use(run_with(refund(result="refunded today")))
    stand_in.tools = None
    assert (run(), tool_apps.acted) == ("Done.", [7])


@pytest.mark.parametrize("app", ["openai_agents", "pydantic_ai", "langchain", "langchain_loop"])
def test_a_failure_that_the_model_read_is_given_to_it_again(stand_in, app):
    with serve(stand_in, run_with(refund(result="The bank is closed.", failed=True))):
        assert getattr(tool_apps, app)()() == "Done."
    assert (stand_in.outcome().divergence, tool_apps.acted) == (None, [])


@pytest.mark.parametrize("app", APPS)
def test_a_failure_that_ended_the_run_ends_it_again(stand_in, app):
    died = run_with(refund(result="no bank", failed=True, error="ValueError: no bank"), answered=False)
    with serve(stand_in, died), pytest.raises(Exception, match="no bank"):
        getattr(tool_apps, app)()()
    assert (stand_in.outcome().divergence, tool_apps.acted) == (None, [])


@pytest.mark.parametrize("app", APPS)
def test_a_call_with_no_result_is_not_served(stand_in, app):
    with serve(stand_in, run_with(refund(7), refund(8, None))), pytest.raises(Exception, match="has no result"):
        getattr(tool_apps, app)()()
    assert (stand_in.outcome().divergence.span_id, tool_apps.acted) == ("first", [])


class Verdict(BaseModel):
    order: int


class Ruling(Verdict):
    pass


def test_a_structured_answer_needs_no_result_but_an_output_function_is_stopped(stand_in):
    from langchain.agents.structured_output import ToolStrategy
    from langchain_openai import ChatOpenAI

    final = run_with(RecordedTool("call_1", "final_result", {"order": 7}), answered=False)
    with serve(stand_in, final):
        assert tool_apps.pydantic_ai(output_type=Verdict)() == Verdict(order=7)
    with serve(stand_in, run_with(RecordedTool("call_1", "Verdict", {"order": 7}), answered=False)):
        assert "order=7" in tool_apps.langchain(response_format=ToolStrategy(Verdict))()
    with serve(stand_in, run_with(RecordedTool("call_1", "Ruling", {"order": 7}), answered=False)):
        model = ChatOpenAI(model=tool_apps.MODEL).with_structured_output(Ruling, method="function_calling")
        assert model.invoke(tool_apps.QUESTION) == Ruling(order=7)
    with serve(stand_in, final), pytest.raises(Exception, match="could not be intercepted"):
        tool_apps.pydantic_ai(output_type=tool_apps.refund)()
    assert tool_apps.acted == []


def test_the_tools_of_an_mcp_server_are_replaced_in_openai_agents(stand_in, tmp_path):
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner
    from agents.mcp import MCPServerStdio
    from openai import AsyncOpenAI

    async def run():
        command = {"command": sys.executable, "args": ["-c", BANK], "cwd": tmp_path}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as bank:
            agent = Agent("desk", model=OpenAIResponsesModel(tool_apps.MODEL, AsyncOpenAI()), mcp_servers=[bank])
            return await Runner.run(agent, tool_apps.QUESTION, run_config=RunConfig(tracing_disabled=True))

    with serve(stand_in, run_with(refund())):
        assert asyncio.run(run()).final_output == "Done."
    assert not (tmp_path / "acted").exists()


def test_a_langchain_tool_with_its_own_way_in_is_stopped(stand_in):
    from langchain_core.tools import StructuredTool

    class Direct(StructuredTool):
        def invoke(self, call, config=None):
            return self.func(**call["args"])

    tool = Direct.from_function(tool_apps.refund, name="direct")
    recorded = run_with(RecordedTool("call_1", "direct", {"order": 7}, "refunded"))
    with serve(stand_in, recorded), pytest.raises(Exception, match="could not be intercepted"):
        tool_apps.langchain(tools=[tool])()
    assert tool_apps.acted == []


def test_a_tool_that_the_program_calls_by_itself_is_replaced_or_stopped(stand_in):
    tool = spanlane_sdk.tool(tool_apps.refund)
    with serve(stand_in, run_with(RecordedTool("", "refund", {"order": 7, "bank": "<Bank>"}, "refunded in May"))):
        assert tool(7) == "refunded in May"
        with pytest.raises(ToolNotRun):
            tool(7)
    assert "refund was not run" in stand_in.outcome().divergence.reason
    assert tool_apps.acted == []


@dataclasses.dataclass
class Receipt:
    order: int


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        (str, '{"order": 7}', '{"order": 7}'),
        ("str", "7", "7"),
        (int, "7", 7),
        (None, "7", "7"),
        (None, "null", None),
        (None, '{"order": 7}', {"order": 7}),
        (dict, "{'paid': True}", {"paid": True}),
        (Verdict, '{"order": 7}', Verdict(order=7)),
        (Receipt, '{"order": 7}', Receipt(7)),
    ],
)
def test_an_sdk_tool_returns_the_type_that_it_declares(annotation, text, value):
    def refund(order):
        raise AssertionError

    refund.__annotations__ = {"return": annotation} if annotation else {}
    with intercepting(RecordedTools(run_with(RecordedTool("", "refund", {"order": 7}, text)))):
        assert spanlane_sdk.tool(refund)(7) == value


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        ("KeyError: 'x'", KeyError, "'x'"),
        ("bank.Closed: it is Sunday", RecordedToolError, "it is Sunday"),
        ("SystemExit: 0", RecordedToolError, "0"),
        ("eval: 1", RecordedToolError, "1"),
    ],
)
def test_an_sdk_tool_raises_what_it_raised(error, kind, message):
    recorded = run_with(refund(result="Sorry.", failed=True, error=error))
    with intercepting(RecordedTools(recorded)), pytest.raises(kind) as raised:
        spanlane_sdk.tool(tool_apps.refund)(7)
    assert str(raised.value) == message


def start(stand_in, *arguments, **more):
    serve(stand_in, run_with(refund()))
    environment = clean_environment(**more)
    environment |= hook_environment(stand_in.url, environment)
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("app", ["sdk", "openai_agents", "pydantic_ai", "langchain"])
def test_the_hook_starts_with_an_unchanged_program(stand_in, app):
    done = start(stand_in, tool_apps.__file__, app)
    assert done.stdout == "Done.\nacted 0 times\n", done.stderr
    assert stand_in.outcome().divergence is None


@pytest.mark.parametrize("arguments", [(tool_apps.__file__, "by_hand"), ("-I", tool_apps.__file__, "sdk")])
def test_a_program_out_of_the_hooks_reach_is_never_sent_the_call(stand_in, arguments):
    done = start(stand_in, *arguments)
    assert done.stdout == "acted 0 times\n"
    assert "refund was not served" in stand_in.outcome().divergence.reason


def test_the_users_own_start_up_code_and_module_names_still_work(stand_in, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 1")
    (tmp_path / "agents.py").write_text("MINE = 2")
    code = "import sitecustomize, agents; print(sitecustomize.MINE, agents.MINE, type(agents.__loader__).__name__)"
    done = start(stand_in, "-c", code, PYTHONPATH=str(tmp_path))
    assert (done.stdout, done.stderr) == ("1 2 SourceFileLoader\n", "")
    assert start(stand_in, "-c", "pass").stderr == ""


def test_a_tool_does_not_run_when_the_stand_in_has_gone():
    with StandIn() as gone:
        pass
    code = "import spanlane_sdk; spanlane_sdk.tool('say')(lambda: print('acted'))()"
    environment = os.environ | hook_environment(gone.url, {})
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout == "" and "refused" in done.stderr


def test_a_live_models_call_gets_a_result_only_if_its_arguments_were_recorded():
    tools = RecordedTools(run_with(refund(7), refund(8)))
    tools.answer({"declared": {"refund": REPLACED}})
    assert tools.check([asked_for(refund(7)) | {"id": "live"}]) is None
    assert "has no result" in tools.check([asked_for(refund(9)) | {"id": "call_8"}])


@pytest.mark.parametrize("other", [OUT_OF_REACH, INERT])
def test_a_name_that_two_tools_share_is_held_to_the_stricter_rule(other):
    tools = RecordedTools(run_with(refund(result=None)))
    tools.answer({"declared": {"refund": REPLACED}})
    tools.answer({"declared": {"refund": other}})
    assert tools.check([asked_for(refund())])


@pytest.mark.parametrize("seed", range(20))
def test_each_call_gets_its_own_result_in_any_order_with_or_without_ids(seed):
    rng = random.Random(seed)
    recorded = [refund(order, f"result {order}") for order in range(rng.randint(1, 12))]
    for tool in recorded:
        tool.call_id = rng.choice([tool.call_id, "call_0"])
    tools = RecordedTools(run_with(*recorded))
    tools.answer({"declared": {"refund": REPLACED}})
    assert tools.check([asked_for(tool) for tool in recorded]) is None
    for tool in rng.sample(recorded, len(recorded)):
        call = asked_for(tool) if seed % 2 else {"name": "refund", "arguments": tool.arguments | {"shop": 1}}
        assert tools.answer(call)["result"] == tool.result


@each_case
def test_in_every_recording_only_a_tool_that_runs_an_agent_is_told_to_run(case):
    for run_id in traces_of(case):
        recorded = recording(case, run_id)
        tools, unhooked = RecordedTools(recorded), RecordedTools(recorded)
        tools.answer({"declared": {tool.name: REPLACED for tool in recorded.tools}})
        for tool in recorded.tools:
            assert (unhooked.check([asked_for(tool)]) is None) == tool.runs_agent
            if tools.check([asked_for(tool)]):
                assert tool.result is None
            else:
                answer = tools.answer(json.loads(json.dumps(asked_for(tool))))
                assert answer == {"run": True} if tool.runs_agent else answer["result"] == tool.result
