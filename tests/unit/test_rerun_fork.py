"""A rerun that goes on against a provider, through the official clients. The provider is a mock on loopback."""

import json
import random
from contextlib import contextmanager
from datetime import UTC, datetime

import anthropic
import openai
import pytest
from mock_provider import KEY, MockProvider
from serving import free_port
from spanlane.analysis.recording import RecordedCall, RecordedTool, Recording
from spanlane.client.errors import ClientError
from spanlane.rerun import live_reply
from spanlane.rerun.fork import Fork
from spanlane.rerun.stand_in import StandIn

REFUSED = (openai.BadRequestError, anthropic.BadRequestError)
QUESTION = {"role": "user", "parts": [{"type": "text", "content": "Where is order 7?"}]}
CALL = {"type": "tool_call", "id": "call_1", "name": "find", "arguments": {"order": 7}}
ASKS = {"role": "assistant", "parts": [CALL]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "call_1", "response": "lost"}]}
ANSWER = {"role": "assistant", "parts": [{"type": "text", "content": "It is lost."}]}
CALLS = [
    RecordedCall("aa11", request=[QUESTION], reply=[ASKS], finish_reason="tool_calls"),
    RecordedCall("ab22", request=[QUESTION, ASKS, RESULT], reply=[ANSWER]),
]
TOOLS = [RecordedTool("call_1", "find", {"order": 7}, "lost")]
RECORDING = Recording("1" * 32, "shop", datetime(2026, 1, 5, tzinfo=UTC), None, None, "ok", CALLS, TOOLS)


def chat(stand_in, stream, tool):
    client = openai.OpenAI(base_url=f"{stand_in.url}/v1", api_key=stand_in.key).chat.completions
    messages = [{"role": "user", "content": "Where is order 7?"}]
    while True:
        if stream:
            with client.stream(model="m", messages=messages) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = client.create(model="m", messages=messages).choices[0].message
        if not message.tool_calls:
            return message.content
        [call] = message.tool_calls
        result = tool(call.function.name, json.loads(call.function.arguments))
        messages += [message.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result}]


def responses(stand_in, stream, tool):
    client = openai.OpenAI(base_url=f"{stand_in.url}/v1", api_key=stand_in.key).responses
    request = {"input": "Where is order 7?"}
    while True:
        response = client.create(model="m", stream=stream, **request)
        response = list(response)[-1].response if stream else response
        if (call := response.output[-1]).type != "function_call":
            return response.output_text
        result = {"type": "function_call_output", "call_id": call.call_id}
        result["output"] = tool(call.name, json.loads(call.arguments))
        request = {"input": [result], "previous_response_id": response.id}


def messages(stand_in, stream, tool):
    client = anthropic.Anthropic(base_url=stand_in.url, api_key=stand_in.key).messages
    history = [{"role": "user", "content": "Where is order 7?"}]
    while True:
        if stream:
            with client.stream(model="m", max_tokens=9, messages=history) as events:
                block = events.get_final_message().content[-1]
        else:
            block = client.create(model="m", max_tokens=9, messages=history).content[-1]
        if block.type == "text":
            return block.text
        result = {"type": "tool_result", "tool_use_id": block.id, "content": tool(block.name, block.input)}
        history += [{"role": "assistant", "content": [block.to_dict()]}, {"role": "user", "content": [result]}]


every_api = pytest.mark.parametrize(
    ("agent", "stream"), [(agent, stream) for agent in (chat, responses, messages) for stream in (False, True)]
)


@pytest.fixture
def provider():
    with MockProvider() as running:
        yield running


@contextmanager
def forked(provider, from_span=None, tools="live", **environ):
    with StandIn() as stand_in:
        stand_in.use(RECORDING)
        stand_in.live = Fork(RECORDING, from_span, tools, provider.environment | environ)
        yield stand_in


@every_api
def test_it_goes_live_at_the_first_difference_with_the_whole_history(provider, agent, stream):
    provider.turns = [("track", {"parcel": "é 9"}), "On its way."]
    ran = []
    with forked(provider) as stand_in:
        assert agent(stand_in, stream, lambda *call: ran.append(call) or "shipped") == "On its way."
    assert ran == [("find", {"order": 7}), ("track", {"parcel": "é 9"})]
    assert stand_in.live.summary() == "2 model calls went live, from step ab22."
    assert all(word in json.dumps(provider.requests[1]) for word in ("order 7", "call_1", "shipped", "live_call_1"))
    assert stand_in.key not in json.dumps(provider.headers)
    assert ("anthropic-version" in provider.headers[0]) == (agent is messages)


@pytest.mark.parametrize(("step", "answer", "calls"), [(None, "It is lost.", 0), ("AB", "Live answer.", 1)])
def test_a_run_that_matches_goes_live_only_from_a_chosen_step(provider, step, answer, calls):
    with forked(provider, step) as stand_in:
        assert chat(stand_in, False, lambda *_: "lost") == answer
    assert len(provider.requests) == stand_in.live.calls == calls


@every_api
def test_with_no_choice_of_tools_a_live_tool_call_never_reaches_the_program(provider, agent, stream):
    provider.turns = [("refund", {"order": 7})]
    with forked(provider, "aa11", tools=None) as stand_in, pytest.raises(REFUSED, match="asked for refund"):
        agent(stand_in, stream, lambda *_: pytest.fail("the tool ran"))


@pytest.mark.parametrize(
    ("api", "more", "said"),
    [
        ("responses", {"tools": [{"type": "mcp"}, {"type": "function"}]}, "hold back: mcp."),
        ("messages", {"mcp_servers": [{}]}, "hold back: mcp_servers."),
        ("responses", {"conversation": "conv_1"}, "conversation"),
    ],
)
def test_a_request_on_which_the_provider_would_act_is_not_sent(provider, api, more, said):
    reply = Fork(RECORDING, None, "recorded", provider.environment).forward(api, more, {}, lambda _: None)
    assert (reply.status, provider.requests) == (400, [])
    assert said in reply.content.decode()


def test_only_reasoning_that_the_provider_signed_goes_back_to_it(provider):
    fork = Fork(RECORDING, None, "live", provider.environment)
    signed, replayed = ({"type": "thinking", "thinking": "Hm.", "signature": mark} for mark in ("real", "made up"))
    provider.turns = [{"status": 200, "text": json.dumps({"content": [signed]})}]
    for _ in range(2):
        body = {"messages": [{"role": "assistant", "content": [replayed, signed]}]}
        fork.forward("messages", body, {}, lambda _: None)
    assert provider.requests[1]["messages"][0]["content"] == [signed]


def test_a_providers_error_is_passed_on_without_the_key(provider):
    with forked(provider, "aa11", OPENAI_API_KEY="a-mistyped-key") as stand_in:
        with pytest.raises(openai.AuthenticationError, match=r"Incorrect API key: \[redacted\]"):
            chat(stand_in, True, None)
        assert stand_in.live.failures == 1


def test_what_goes_wrong_on_the_way_is_named(provider):
    with MockProvider() as elsewhere:
        provider.turns = [
            {"status": 307, "text": "", "location": f"{elsewhere.url}/v1/chat/completions"},
            {"status": 200, "text": "<html>Sign in</html>"},
        ]
        for environ, said in [
            ({}, "redirect"),
            ({}, "can't be read"),
            ({"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}/v1"}, "no answer from"),
            ({"OPENAI_API_KEY": ""}, "needs OPENAI_API_KEY"),
        ]:
            with forked(provider, "aa11", **environ) as stand_in, pytest.raises(REFUSED, match=said):
                chat(stand_in, False, None)
            assert said in stand_in.live.summary()
        assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("step", "environ", "said"),
    [
        (None, {"OPENAI_API_KEY": " ", "ANTHROPIC_API_KEY": ""}, "Set OPENAI_API_KEY or ANTHROPIC_API_KEY"),
        (None, {"OPENAI_API_KEY": f"“{KEY}”"}, "OPENAI_API_KEY has characters"),
        (None, {"ANTHROPIC_BASE_URL": "localhost:9"}, "ANTHROPIC_BASE_URL must look like"),
        ("a", {}, "more than one"),
        ("ff", {}, "none of this run's model calls, which are aa11, ab22"),
    ],
)
def test_a_fork_that_cannot_work_is_refused_at_once(provider, step, environ, said):
    with pytest.raises(ClientError, match=said):
        Fork(RECORDING, step, "live", provider.environment | environ)


def test_parallel_tool_calls_are_read_however_a_stream_is_cut():
    dice = random.Random(17)
    for _ in range(50):
        wanted = [{"n": number, "text": "a\u2028\n\ndata: é" * number} for number in range(dice.randint(1, 4))]
        left = {index: json.dumps(arguments, ensure_ascii=False) for index, arguments in enumerate(wanted)}
        pieces = [{"index": index, "id": f"c{index}", "function": {"name": "f"}} for index in left]
        while left:
            index, size = dice.choice(list(left)), dice.randint(1, 9)
            pieces.append({"index": index, "function": {"arguments": left[index][:size]}})
            left = {key: rest for key, text in left.items() if (rest := text[size:] if key == index else text)}
        chunks = (json.dumps({"choices": [{"delta": {"tool_calls": [each]}}]}, ensure_ascii=False) for each in pieces)
        gap = dice.choice(["\n", "\r\n", "\r"]) * 2
        stream = gap.join([": ping", *(f"data: {chunk}" for chunk in chunks), "data: [DONE]", ""])
        assert [call["arguments"] for call in live_reply.read("chat", stream.encode(), True).tool_calls] == wanted
