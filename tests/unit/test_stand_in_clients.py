"""The official Python clients, validating strictly, read back every recorded reply in each API."""

import anthropic
import openai
import pytest
from recorded_replies import every_reply, expected, in_order, saying, tool_call
from spanlane.normalize.values import loads
from spanlane.rerun.stand_in import StandIn

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def stand_in():
    with StandIn() as stand_in, pytest.MonkeyPatch.context() as patch:
        for name, value in stand_in.environment().items():
            patch.setenv(name, value)
        yield stand_in


def chat(client, streamed):
    if streamed:
        with client.chat.completions.stream(
            model="m", messages=HELLO, stream_options={"include_usage": True}
        ) as stream:
            # The helper raises for a reply that was cut off, as it does with OpenAI's.
            try:
                reply = stream.get_final_completion()
            except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError):
                reply = stream.current_completion_snapshot
    else:
        reply = client.chat.completions.create(model="m", messages=HELLO)
    [choice] = reply.choices
    calls = choice.message.tool_calls or []
    assert choice.finish_reason in ("length", "content_filter", "tool_calls" if calls else "stop")
    return {
        "text": choice.message.content or "",
        "calls": [[call.id, call.function.name, loads(call.function.arguments)] for call in calls],
        "cut_off": choice.finish_reason in ("length", "content_filter"),
        "tokens": [reply.usage.prompt_tokens, reply.usage.completion_tokens],
    }


def responses(client, streamed):
    if streamed:
        with client.responses.stream(model="m", input="Hello") as stream:
            events = list(stream)
        reply = events[-1].response
        deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
        assert "".join(deltas) == reply.output_text
    else:
        reply = client.responses.create(model="m", input="Hello")
    calls = [item for item in reply.output if item.type == "function_call"]
    return {
        "text": "\n".join(item.content[0].text for item in reply.output if item.type == "message"),
        "calls": [[call.call_id, call.name, loads(call.arguments)] for call in calls],
        "cut_off": reply.status == "incomplete",
        "tokens": [reply.usage.input_tokens, reply.usage.output_tokens],
    }


def messages(client, streamed):
    if streamed:
        with client.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.messages.create(model="m", max_tokens=9, messages=HELLO)
    calls = [block for block in reply.content if block.type == "tool_use"]
    assert reply.stop_reason in ("max_tokens", "refusal", "tool_use" if calls else "end_turn")
    return {
        "text": "\n".join(block.text for block in reply.content if block.type == "text"),
        "calls": [[call.id, call.name, call.input] for call in calls],
        "cut_off": reply.stop_reason in ("max_tokens", "refusal"),
        "tokens": [reply.usage.input_tokens, reply.usage.output_tokens],
    }


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("ask", [chat, responses, messages])
def test_the_client_reads_back_every_reply(stand_in, ask, streamed):
    recording = every_reply()
    assert len(recording.calls) > 100
    stand_in.use(recording)
    with (anthropic.Anthropic if ask is messages else openai.OpenAI)(_strict_response_validation=True) as client:
        for call in recording.calls:
            wanted = expected(call)
            try:
                read = ask(client, streamed)
            except (openai.APIStatusError, anthropic.APIStatusError) as error:
                read = {"status": error.status_code, "message": error.response.json()["error"]["message"]}
            if ask is messages:
                for asked in wanted.get("calls", ()):
                    asked[2] = asked[2] if type(asked[2]) is dict else {"input": asked[2]}
            assert read == wanted
    # No failure made the client try again by itself.
    assert stand_in.requests == len(recording.calls)


def test_arguments_that_were_no_json_come_back_as_written(stand_in):
    stand_in.use(in_order(saying(tool_call("c1", arguments='{"city": "Os'))))
    [call] = openai.OpenAI().chat.completions.create(model="m", messages=HELLO).choices[0].message.tool_calls
    assert call.function.arguments == '{"city": "Os'


def test_a_custom_tool_gets_its_own_kind_of_call(stand_in):
    stand_in.use(in_order(saying(tool_call("c1", "sql", "SELECT 1"))))
    client = openai.OpenAI(_strict_response_validation=True)
    *_, last = client.responses.create(model="m", input="Hi", tools=[{"type": "custom", "name": "sql"}], stream=True)
    [call] = last.response.output
    assert (call.type, call.call_id, call.input) == ("custom_tool_call", "c1", "SELECT 1")


def test_other_endpoints_say_what_is_served(stand_in):
    stand_in.use(in_order())
    with pytest.raises(openai.NotFoundError, match=r"cannot answer POST /v1/embeddings\. It serves only"):
        openai.OpenAI().embeddings.create(model="m", input="Hi")
    with pytest.raises(anthropic.NotFoundError, match="cannot answer POST /v1/messages/count_tokens"):
        anthropic.Anthropic().messages.count_tokens(model="m", messages=HELLO)
    assert (stand_in.requests, len(stand_in.refused)) == (0, 2)
