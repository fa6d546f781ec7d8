"""Faults that fuzzing, or reading the parsers for it, has found."""

import io

import pytest
from spanlane.cli.importing import otlp_files
from spanlane.otlp import from_protobuf, wire
from spanlane.otlp.request import BadRequest, TooLarge
from spans import new_id, send, span
from test_limits import MIB, field

IDS = field(1, b"t" * 16) + field(2, b"s" * 8)


def in_scope(content):
    return field(1, field(2, content))


@pytest.mark.parametrize(
    ("kind", "number", "wrap", "cause"),
    [(wire.Request, 2, in_scope, "200,000 spans"), (wire.Span, 11, bytes, "2,000,000 attributes")],
)
def test_empty_protobuf_items_are_counted_before_they_are_parsed(kind, number, wrap, cause):
    # A parse would fail at the last byte, and so never say that there are too many.
    with pytest.raises(TooLarge, match=cause):
        from_protobuf.parse(kind, wrap(field(number, b"") * 3 * MIB) + b"\xff")


def test_a_large_protobuf_request_is_still_read_or_called_broken():
    rest = b"\x30\x81\x01" + b"\x39" + bytes(8) + b"\x85\x01" + bytes(4)
    body = in_scope(field(2, IDS + rest + field(9, field(1, b"a") + field(2, field(1, b"x" * 5 * MIB)))))
    assert len(from_protobuf.decode(body, "traces")[0][0].attributes["a"]) == 5 * MIB
    for broken in (body[:-1], body + b"\x0a", body + b"\x0f", b"\xff" * 5 * MIB):
        with pytest.raises(BadRequest, match="not an OTLP"):
            from_protobuf.decode(broken, "traces")


def test_a_large_value_is_not_copied_at_a_hundred_levels():
    value = field(1, b"x" * 2 * MIB)
    for _ in range(99):
        value = field(5, field(1, value))
    with pytest.raises(TooLarge, match="nest it less"):
        from_protobuf.decode(in_scope(field(2, IDS + field(9, field(2, value)))), "traces")


def test_import_reports_a_request_with_too_many_items_and_goes_on():
    framed = in_scope(field(2, b"") * 3 * MIB)
    for content, cause in [
        (len(framed).to_bytes(4, "big") + framed, "200,000 spans"),
        (b'{"resource_spans":[' + b"0," * 1_500_000 + b"0]}\n", "JSON items"),
    ]:
        assert [cause in problem.message for problem in otlp_files.read(io.BytesIO(content * 2))] == [True, True]


@pytest.mark.parametrize("depth", [600, 900, 980, 2000])
def test_deeply_nested_json_in_a_message_can_be_read_and_compared(server, depth):
    run, deep = new_id(), "[" * depth + "]" * depth
    messages = '[{"role":"user","parts":[{"type":"tool_call","name":"a","arguments":{"a":' + deep + "}}]}]"
    send(server, [span(run, attributes={"gen_ai.operation.name": "chat", "gen_ai.input.messages": messages})])
    span_id = server.get(f"/api/runs/{run}/spans")["spans"][0]["span_id"]
    step = server.get(f"/api/runs/{run}/spans/{span_id}", max_chars=10_000)
    assert step["attributes"]["gen_ai.input.messages"] == messages
    # Near Python's recursion limit and past it, JSON can't be parsed, and the message is shown as its text.
    as_text = [{"role": "user", "parts": [{"type": "text", "content": messages}]}]
    assert "…" in str(step["input_messages"]) or (depth > 900 and step["input_messages"] == as_text)
    server.get(f"/api/runs/{run}/compare/{run}")
