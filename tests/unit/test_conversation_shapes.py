"""However a growing conversation is sent, each call decodes to what spelling and scrubbing it alone would give."""

import random

import pytest
from spanlane.otlp import from_json, from_protobuf
from spanlane.otlp.request import BadRequest, spell
from spanlane.scrub import scrub_attribute
from spans import as_json, as_protobuf, event, log, new_id, request, span

BODY, INPUT = "spanlane.log.body", "gen_ai.input.messages"
ENCODINGS = pytest.mark.parametrize(
    ("decoder", "encode"), [(from_json, as_json), (from_protobuf, as_protobuf)], ids=["json", "protobuf"]
)


def conversation(seed):
    rng = random.Random(seed)
    words = ["one, ", "two ", '"three", ', "密, ", "\n", "back\\slash "] * 60 + [f" ghp_{rng.randbytes(18).hex()} "]
    others = [7, 0.5, True, None, b"\x00\xff", [], {}, [{"a": 1}] * 5, {"password": "hunter2hunter2"}]
    return [
        {"content": "".join(rng.choices(words, k=rng.randint(1, 700))), "more": rng.choice(others)} for _ in range(24)
    ]


def expected(key, value):
    return scrub_attribute(key, *spell(value))[1:]


def found(holder, key):
    return holder.attributes[key], holder.types.get(key)


def joined_cuts(record):
    return {(cut.event, cut.key): b"".join(cut.pieces).decode() for cut in record.cuts}


@ENCODINGS
@pytest.mark.parametrize("seed", range(3))
def test_a_structured_history(decoder, encode, seed):
    run, messages = new_id(), conversation(seed)
    for length in range(3, len(messages), 4):
        for value in (messages[:length], {"messages": messages[:length]}):
            [record], _ = decoder.decode(encode(request([span(run, attributes={INPUT: value})])), "traces")
            assert found(record, INPUT) == expected(INPUT, value)
    assert joined_cuts(record) == {(-1, INPUT): record.attributes[INPUT]}


@ENCODINGS
def test_a_span_event_for_each_message_of_a_sliding_window(decoder, encode):
    run, texts = new_id(), [message["content"] for message in conversation(3)]
    records = []
    for first in range(4):
        events = [event("gen_ai.user.message", {"content": text}) for text in texts[first:]]
        records += decoder.decode(encode(request([span(run, events=events)])), "traces")[0]
    for first, record in enumerate(records):
        assert [found(each, "content") for each in record.events] == [expected("content", t) for t in texts[first:]]
        assert len(record.cuts) > 10
        assert all(record.events[index].attributes[key] == text for (index, key), text in joined_cuts(record).items())


@ENCODINGS
def test_small_log_records_are_cut_once_those_of_one_span_are_long_together(decoder, encode):
    run, messages = new_id(), conversation(4)

    def decoded(span_numbers):
        logs = [log(run, n, "gen_ai.user.message", body) for n, body in zip(span_numbers, messages, strict=True)]
        records, _ = decoder.decode(encode(request(logs, "logs")), "logs")
        assert [found(record, BODY) for record in records] == [expected(BODY, body) for body in messages]
        return records

    assert not any(record.cuts for record in decoded(range(1, 25)))
    decoded([1] * 24)
    cut = [record for record in decoded([2] * 24) if record.cuts]
    assert len(cut) > 10
    assert all(joined_cuts(record) == {(-1, BODY): record.attributes[BODY]} for record in cut)


def test_a_remembered_item_is_still_refused_where_it_lies_too_deep():
    item = "x"
    for _ in range(99):
        item = {"a": item}
    from_json.decode(as_json(request([span(new_id(), attributes={INPUT: [item] * 4})])), "traces")
    with pytest.raises(BadRequest, match="100 levels"):
        from_json.decode(as_json(request([span(new_id(), attributes={INPUT: [[item] * 4]})])), "traces")
