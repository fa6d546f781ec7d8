"""A model call has the same facts whether or not the earlier calls of its conversation were seen."""

import json
import random

import pytest
from spanlane.common import memo
from spanlane.normalize import content, normalize
from spanlane.otlp import from_protobuf
from spans import as_protobuf, request, span

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"properties": {}}}}]
ENVELOPES = [
    lambda said: said,
    lambda said: {"model": "m", "messages": said, "tools": TOOLS},
    lambda said: {"tools": TOOLS, "system": "Be brief.", "messages": [said]},
    lambda said: [*said, {"role": "tool", "content": TOOLS[0]}],
    lambda said: {"earlier": {"messages": said}, "messages": said[-2:]},
    lambda said: {"messages": said, "role": "user", "content": "The whole is one message."},
]


def any_message(rng):
    text, call = "é, " * rng.randrange(1500) + str(rng.random()), f"c{rng.randrange(999)}"
    calls = [{"id": call, "function": {"name": "look", "arguments": json.dumps({"q": text})}}]
    usual = [
        {"role": "assistant", "content": text},
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": call, "content": text},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": text}]},
        {"type": "function_call", "call_id": call, "name": "transfer_back_to_a", "arguments": "{}"},
    ]
    rare = [{"role": "user", "content": text}, {"type": "human", "content": text}, {"role": "system", "content": text}]
    broken = [text, {"role": "tool", "content": float("nan")}]
    return rng.choice(rng.choices([usual, usual[1:2], rare, broken], [60, 25, 14, 1])[0])


def calls(rng, envelope):
    said, run, key = [], rng.randbytes(16).hex(), rng.choice(["input.value", "gen_ai.input.messages"])
    style = rng.choice([{}, {"indent": 1}, {"separators": (",", ":"), "ensure_ascii": False}])
    fixed = {"openinference.span.kind": "LLM"} | rng.choice([{}, {"llm.token_count.prompt": 5000}])
    for number in range(1, 25):
        said += [any_message(rng) for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.05:
            said[rng.randrange(len(said))] = any_message(rng)
        yield span(run, number, attributes=fixed | {key: json.dumps(envelope(said), **style)})


@pytest.mark.parametrize("shape", range(len(ENVELOPES)))
def test_facts_equal_those_of_the_whole_conversation(shape, monkeypatch):
    rng, abridged, shortened = random.Random(shape), content.abridged, []
    sent = [each for _ in range(3) for each in calls(rng, ENVELOPES[shape])]
    records, _ = from_protobuf.decode(as_protobuf(request(sent)), "traces")
    monkeypatch.setattr(content, "abridged", lambda *given: shortened.append(abridged(*given)) or shortened[-1])
    spans = list(map(normalize, records))
    monkeypatch.setattr(content, "abridged", lambda *_: None)
    assert spans == list(map(normalize, records))
    assert any(shortened) == (shape < 4)


def test_every_cache_can_be_emptied():
    cache = memo.Memo(str.upper, len, 4000)
    assert [cache[str(number)] for number in range(30)]
    assert cache.older
    memo.forget_all()
    assert not cache
    assert not cache.older
