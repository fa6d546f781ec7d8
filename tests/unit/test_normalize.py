"""Conventions' spellings that no recording has, and content of any shape at all."""

import json
from datetime import UTC, datetime

import pytest
from genai_prices import Usage as LibraryUsage
from genai_prices import calc_price
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sketch import PRICES, Sketch, request, step
from spanlane.analysis.detail import step_detail
from spanlane.api.replies import encode
from spanlane.ingest.prepare import prepare
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.messages import message, raw_messages
from spanlane.normalize.model import Facts, Usage
from spanlane.runs import assemble

MODEL = {"gen_ai.system": "anthropic", "gen_ai.request.model": "claude-sonnet-4-5"}
LANGFUSE = {"langfuse.observation.type": "generation"}
DETAILS = "langfuse.observation.usage_details"


@pytest.mark.parametrize(
    ("attributes", "tokens"),
    [
        (MODEL | {"gen_ai.usage.prompt_tokens": 9, "gen_ai.usage.completion_tokens": 0}, (9, 0, None)),
        (MODEL | {"gen_ai.usage.input_tokens": 5, "gen_ai.usage.cache_read_input_tokens": 900}, (905, None, 900)),
        (MODEL | {"gen_ai.usage.input_tokens": -1, "gen_ai.usage.output_tokens": "many"}, (None, None, None)),
        (MODEL | {"gen_ai.usage.input_tokens": True, "gen_ai.usage.output_tokens": 7.0}, (None, 7, None)),
        (LANGFUSE | {DETAILS: {"input": 100, "input_cache_read": 50, "output": 5, "total": 155}}, (150, 5, 50)),
        (LANGFUSE | {DETAILS: {"input": 100, "input_cache_read": 50, "output": 5, "total": 105}}, (100, 5, 50)),
        (LANGFUSE | {DETAILS: {"prompt_tokens": 80, "prompt_tokens_details": {"cached_tokens": 64}}}, (80, None, 64)),
        (LANGFUSE | {DETAILS: {"input": 100, "cache_read_input_tokens": 50, "output": 5}}, (150, 5, 50)),
        (LANGFUSE | {DETAILS: {"input_tokens": 100, "cache_read_input_tokens": 50, "output_tokens": 5}}, (150, 5, 50)),
    ],
)
def test_token_spellings(attributes, tokens):
    run = Sketch(step("call", 0, 1, attributes=attributes)).run
    assert (run["llm_calls"], run["input_tokens"], run["output_tokens"], run["cached_input_tokens"]) == (1, *tokens)


CALL = {"type": "tool_call", "id": "1", "name": "f", "arguments": {"x": 1}}


@pytest.mark.parametrize(
    "reply",
    [
        {
            "choices": [
                {
                    "message": {
                        "role": "assistant",
                        "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": '{"x": 1}'}}],
                    }
                }
            ]
        },
        {"output": [{"type": "function_call", "id": "fc", "call_id": "1", "name": "f", "arguments": '{"x": 1}'}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {"x": 1}}]},
        {
            "candidates": [
                {"content": {"role": "model", "parts": [{"functionCall": {"id": "1", "name": "f", "args": {"x": 1}}}]}}
            ]
        },
        [{"toolUse": {"toolUseId": "1", "name": "f", "input": {"x": 1}}}],
        {
            "generations": [
                [
                    {
                        "message": {
                            "lc": 1,
                            "kwargs": {
                                "type": "ai",
                                "content": "",
                                "tool_calls": [{"id": "1", "name": "f", "args": {"x": 1}}],
                            },
                        }
                    }
                ]
            ]
        },
        [
            {
                "role": "assistant",
                "content": [{"type": "tool-call", "toolCallId": "1", "toolName": "f", "input": {"x": 1}}],
            }
        ],
    ],
)
def test_every_providers_tool_call_is_the_same_message(reply):
    assert [message(raw, "assistant") for raw in raw_messages(reply)] == [{"role": "assistant", "parts": [CALL]}]


@given(
    st.sampled_from(["gpt-4o-mini", "claude-sonnet-4-5", "deepseek-chat", "gemini-2.5-pro"]),
    st.sampled_from([0, 1, 199_999, 200_000, 200_001, 500_000]),
    st.tuples(st.floats(0, 0.5), st.floats(0, 0.5), st.integers(0, 9000)),
    st.integers(1_700_000_000 // 60, 1_800_000_000 // 60),
)
def test_cost_is_what_genai_prices_says(model, total, shares, minute):
    read, written, output, second = int(total * shares[0]), int(total * shares[1]), shares[2], minute * 60 + 30
    usage = LibraryUsage(input_tokens=total, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output)
    right = calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(second, UTC)).total_price
    facts = Facts("", "", "", model=f"router/{model}", provider="unheard-of")
    assert PRICES.cost(facts, Usage(total, output, read, written), second * 10**9)[0] == pytest.approx(float(right))


WORDS = """role parts content type text tool_calls function name arguments id message messages choices kwargs
output input user assistant tool tool_call tool_call_response event.name data args input_str finish_reason image_url"""
JSON = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(["", *WORDS.split()]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4),
    max_leaves=12,
)
KINDS = [(key, value) for each in CONVENTIONS for key, meanings in each.kinds.items() for value in meanings]
KEYS = sorted(
    {
        key
        for d in CONVENTIONS
        for name in (
            "input",
            "output",
            "input_messages",
            "output_messages",
            "arguments",
            "result",
            "usage",
            "system",
            "output_calls",
        )
        for key in getattr(d.fields, name)
    }
    | {"metadata", "gen_ai.prompt.0.content", "gen_ai.prompt.0.1", "gen_ai.completion.0.tool_calls.0.name"}
)
EVENTS = st.sampled_from(["gen_ai.choice", "gen_ai.user.message", "gen_ai.tool.message", "agent.routing", "exception"])


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(KINDS),
    st.lists(st.sampled_from(KEYS), max_size=12),
    JSON,
    st.lists(st.tuples(EVENTS, st.dictionaries(st.sampled_from(["content", "message", "role"]), JSON)), max_size=2),
)
def test_content_of_any_shape_is_read_without_complaint(caplog, kind, keys, value, events):
    span = step("s", 0, 1, attributes=dict([kind]) | dict.fromkeys(keys, value), events=events)
    arrival, _ = prepare(json.dumps(request(span)).encode(), "traces", True, "")
    whole = assemble("", "", arrival.spans, PRICES)
    detail = json.loads(encode(step_detail(whole.steps[0], whole.sources[0], arrival.records)))
    assert detail["attributes"].keys() == {kind[0], *keys}
    assert not caplog.records
