"""What a rerun is given of a run, and the file that keeps it."""

import json
import random
from collections import Counter

import msgspec
import pytest
from recorded import CASES, each_case, recording, traces_of
from sketch import PRICES, TRACE, agent, chat, request, tool
from spanlane.analysis import recorder, recording_document
from spanlane.analysis.call_failure import provider_message, status_of
from spanlane.analysis.recorder import recording_of
from spanlane.analysis.recording import RecordedCall
from spanlane.analysis.recording_document import pack, unpack
from spanlane.client.errors import ClientError
from spanlane.ingest.prepare import prepare
from spanlane.normalize.model import Failure
from spanlane.rerun.saved import load, save
from spanlane.runs import assemble
from truth import RECORDINGS, truths_of

LEAVE_OUT_REPLIES = ("by-hand+openlit", "litellm", "litellm+request-span", "pipecat")


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(name, call_id, **arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}]}


def gives(call_id, result):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}


def call(start, messages, reply, **attributes):
    content = {"gen_ai.input.messages": messages, "gen_ai.output.messages": [reply] if type(reply) is dict else reply}
    return chat(start, start + 1, attributes=content | attributes)


def recorded(*steps):
    arrival, _ = prepare(json.dumps(request(agent("clerk", 0, 1000, *steps))).encode(), "traces", True, "")
    return recording_of(
        assemble(TRACE, "", arrival.spans, PRICES), [(each.span_id, [each]) for each in arrival.records]
    )


HELLO, DONE = said("user", "Hello"), said("assistant", "Done.")


def test_the_limit_on_content_counts_a_repeated_message_once(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_CONTENT_BYTES", 5000)
    assert len(recorded(*(call(2 * n, [said("user", "x" * 1000)], DONE) for n in range(9))).calls) == 9
    for steps in (
        [call(2 * n, [said("user", str(n) * 1000)], DONE) for n in range(9)],
        [call(2 * n, [HELLO], said("assistant", "x" * 1000)) for n in range(9)],
        [tool("read", 2 * n, 2 * n + 1, result="x" * 1000) for n in range(9)],
    ):
        with pytest.raises(recorder.TooMuchContent):
            recorded(*steps)


@each_case
def test_a_run_is_refused_or_every_call_can_be_served(case, tmp_path):
    for truth in truths_of(case):
        if truth["trace_id"] not in traces_of(case):
            continue
        found = recording(case, truth["trace_id"])
        assert save(found, tmp_path / "run.json") == found
        if found.lacks:
            # Either capture was off, or the sender is known to leave replies out.
            assert case.name in LEAVE_OUT_REPLIES or not any(each.reply for each in found.calls), found.lacks
            continue
        assert found.input
        assert len(found.calls) == truth["llm_calls"] or "llm_calls" in truth["not_in_trace"]
        asked = []
        for each in found.calls:
            if each.failure:
                assert (each.failure.status, each.failure.message) == (400, "The model refused this request.")
                assert not each.reply
                continue
            [reply] = each.reply
            calls = [part for part in reply["parts"] if part["type"] == "tool_call"]
            assert each.request and reply["parts"]
            assert each.finish_reason == ("tool_calls" if calls else "stop")
            assert all(part["id"] and type(part["arguments"]) is dict for part in calls)
            asked += [(part["id"], part["name"]) for part in calls]
        assert [(each.call_id, each.name) for each in found.tools] == asked
        assert max(Counter(each.span_id for each in found.tools if each.span_id).values(), default=1) == 1


@pytest.mark.parametrize("name", ["pydantic-ai+mlflow", "openai-agents+otel-v2", "llama-index+mlflow"])
def test_odd_shapes_give_their_tool_calls(name):
    found = recording(RECORDINGS / name, truths_of(RECORDINGS / name)[0]["trace_id"])
    assert found.calls[0].finish_reason == "tool_calls"
    assert any(each.result and not each.runs_agent for each in found.tools)
    assert found.calls[0].request[0]["role"] == "system" or name.endswith("otel-v2")


def test_a_refusal_names_the_switch():
    [case] = [case for case in CASES if case.name == "langgraph+openinference-private"]
    [lack] = recording(case, truths_of(case)[0]["trace_id"]).lacks
    assert "OPENINFERENCE_HIDE_" in lack
    assert "no finished model call" in recorded(tool("look", 1, 2)).lacks[0]


def test_messages_that_were_cut_are_refused():
    assert "LENGTH_LIMIT" in recorded(call(1, [HELLO], json.dumps([DONE])[:-9])).lacks[0]
    assert "LENGTH_LIMIT" in recorded(call(1, json.dumps([HELLO])[:-9], DONE)).lacks[0]


def test_a_reply_that_was_filtered_is_served_empty():
    found = recorded(call(1, [HELLO], {"role": "assistant", "parts": [], "finish_reason": "content_filter"}))
    assert (found.lacks, found.calls[0].finish_reason) == ([], "content_filter")


def test_the_input_and_the_answer_are_whole():
    question, answer = " Why?" * 1000, "Because. " * 1000
    found = recorded(call(1, [said("user", "Earlier"), DONE, said("user", question)], said("assistant", answer)))
    assert (found.input, found.answer) == (question, answer)


@pytest.mark.parametrize(("in_reply", "in_history"), [("c{}", "c{}"), ("c", "c"), ("item{}", "c{}"), ("", "")])
def test_each_of_many_equal_calls_gets_its_own_result(in_reply, in_history):
    history, steps = [HELLO], []
    for n in range(4):
        steps.append(call(10 * n + 1, history, asks("poll", in_reply.format(n) or None, job=1)))
        call_id = in_history.format(n) or None
        history = [*history, asks("poll", call_id, job=1), gives(call_id, f"{n}%")]
    found = recorded(*steps, call(50, history, DONE))
    assert [each.result for each in found.tools] == ["0%", "1%", "2%", "3%"]


def test_a_result_that_no_model_saw_comes_whole_from_its_span():
    [only] = recorded(call(1, [HELLO], asks("read", "c")), tool("read", 3, 4, result="page " * 999)).tools
    assert only.result == "page " * 999


@pytest.mark.parametrize("has_span", [True, False])
def test_a_tool_that_is_only_named_like_a_handoff_runs_no_agent(has_span):
    ask = asks("transfer_to_savings", "c", amount=5)
    spans = [tool("transfer_to_savings", 3, 4, args={"amount": 5}, result="Moved.")] if has_span else []
    [only] = recorded(call(1, [HELLO], ask), *spans, call(5, [HELLO, ask, gives("c", "Moved.")], DONE)).tools
    assert (only.runs_agent, only.result) == (False, "Moved.")


@pytest.mark.parametrize(
    ("kind", "text", "status", "message"),
    [
        ("X", "Error code: 429 - {'error': {'message': \"You're over 500 TPM.\"}}", 429, "You're over 500 TPM."),
        ("X", "Error code: 529 - {'type': 'error', 'error': {'message': 'Overloaded'}}", 529, "Overloaded"),
        ("X", "status_code: 503, model_name: m, body: {'message': 'One.\\nTwo.'}", 503, "One.\nTwo."),
        ("openai.RateLimitError", "Slow down.", 429, "Slow down."),
        ("APITimeoutError", "Request timed out.", 408, "Request timed out."),
        ("Error", "Only 404 tokens are left.", None, "Only 404 tokens are left."),
    ],
)
def test_a_failure_has_the_providers_status_and_words(kind, text, status, message):
    assert (status_of([Failure(kind, text, None)]), provider_message(text)) == (status, message)


def test_any_requests_survive_packing_and_each_message_is_written_once():
    chance, found = random.Random(1), recorded(call(1, [HELLO], DONE))
    for _ in range(200):
        requests = [[said("user", str(chance.randrange(6))) for _ in range(chance.randrange(8))] for _ in range(6)]
        found.calls = [RecordedCall(str(n), request=messages or None) for n, messages in enumerate(requests)]
        assert unpack(pack(found)) == found
    history = [said("user", f"turn {n} " * 50) for n in range(200)]
    # The system prompt differs each time, and the window slides.
    windows = [[said("system", f"It is {n}."), *history[max(0, n - 150) : n + 1]] for n in range(200)]
    found.calls = [RecordedCall(str(n), request=messages) for n, messages in enumerate(windows)]
    assert len(msgspec.json.encode(pack(found))) < 1.5 * len(json.dumps(history))


def test_a_saved_file_is_scrubbed_and_reads_as_windows_saves_it(tmp_path):
    found, path = recorded(call(1, [said("user", "雪国?")], DONE)), tmp_path / "runs" / "one.json"
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    found.answer = f"Use {secret}"
    kept = save(found, path)
    assert secret not in path.read_text("utf-8") and "雪国?" in path.read_text("utf-8")
    assert kept.calls == found.calls and kept.answer.startswith("Use [redacted")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(path) == kept


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"spanlane_recording": 1', '"spanlane_recording": 2', "has format 2"),
        ('"spanlane_recording"', '"other"', "is not a saved run"),
        ('"count": 1', '"count": 9', "in call 1, the request repeats messages"),
        ('"repeats_call": 0', '"repeats_call": 1', "in call 1, the request repeats messages"),
        ('"parts"', '"pieces"', "in call 0.*`parts`"),
        ('"tool_call"', '"other"', "in call 0.*'other'"),
        ('"content": "Done."', '"content": 1', "in call 1.*content"),
        ('"result_in_call": 1', '"result_in_call": 2', "call 2 holds no result for c"),
        ('"calls": [', '"calls": [[', "malformed"),
        ('"Hello"', "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, old, new, cause):
    path = tmp_path / "run.json"
    save(recorded(call(1, [HELLO], asks("look", "c")), call(5, [HELLO, gives("c", "Yes")], DONE)), path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ClientError, match=cause):
        load(path)


def test_a_small_file_cannot_repeat_messages_without_limit(monkeypatch):
    monkeypatch.setattr(recording_document, "MAX_MESSAGES", 1000)
    document = pack(recorded(call(1, [HELLO], DONE)))
    for n in range(20):
        document.calls.append(RecordedCall("", request=[{"repeats_call": n, "start": 0, "count": 2**n}] * 2))
    with pytest.raises(ValueError, match="more than 1,000 messages"):
        unpack(document)
