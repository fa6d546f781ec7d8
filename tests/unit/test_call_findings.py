"""Findings about single calls and replies, each on its textbook case and on the healthy runs that look like it."""

import json
import random

import jsonschema
import pytest
from recorded import each_case, run_of, traces_of
from sketch import Sketch, agent, chat, tool
from spanlane.normalize.arguments import schema_violation
from test_findings import Q, calls, says

KINDS = {"repeated_error", "redundant_call", "unrecovered_tool", "invalid_arguments", "unknown_tool"}
KINDS |= {"truncated_reply", "filtered_reply", "context_growth"}
SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 1, "maximum": 9},
        "cabin": {"enum": ["first", "coach"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "people": {"type": "array", "items": {"$ref": "#/$defs/person"}},
    },
    "required": ["id"],
    "additionalProperties": False,
    "$defs": {"person": {"type": "object", "properties": {"name": {"type": ["string", "null"]}}, "required": ["name"]}},
}
BOOK = {"name": "book", "parameters": SCHEMA}
OTHER = {"q": 2}


def asks(name, arguments, *later, offered=(BOOK,)):
    reply = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": name, "arguments": arguments}]}
    attributes = {"gen_ai.tool.definitions": offered, "gen_ai.output.messages": [reply]}
    return agent("a", 0, 9, chat(0, 1, attributes=attributes), *later)


def ran(name, result):
    return tool(name, 2, 3, result=result, attributes={"gen_ai.tool.call.id": "c"})


def ends(key, value):
    return agent("a", 0, 9, chat(0, 1, attributes={key: value}))


def responds(response):
    return agent("a", 0, 9, chat(0, 1, attributes={"llm.model_name": "m", "output.value": response}))


def uncounted(part, *sizes):
    prompts = ({"gen_ai.input.messages": [says("user", "Go"), {"role": "user", "parts": [part(n)]}]} for n in sizes)
    return agent("a", 0, 99, *(chat(2 * n, 2 * n + 1, tokens=None, attributes=p) for n, p in enumerate(prompts)))


def words(size):
    return {"type": "text", "content": "word " * (size // 5)}


def picture(size):
    return {"type": "blob", "mime_type": "image/png", "content": "A" * size}


REASONS, DOUBLING = "gen_ai.response.finish_reasons", (5000, 10_000, 20_000, 40_000, 80_000)
CASES = {
    "one error twice": (
        calls((Q, "Error: sold out"), (OTHER, "Error: sold out"), ({"q": 3}, "x")),
        {"repeated_error": 3},
    ),
    "two errors": (calls((Q, "Error: sold out"), (OTHER, "Error: late"), (Q, "x")), {}),
    "retries that work": (calls((Q, None, "Timeout"), (Q, None, "Timeout"), (Q, "x")), {}),
    "errors at once": (
        agent("a", 0, 9, *[tool("t", 1, 5, args=Q, result="Error: sold out")] * 2),
        {"unrecovered_tool": 3},
    ),
    "a loop of errors": (calls(*[(Q, "Error: sold out")] * 4), {"unrecovered_tool": 5}),
    "a success only before": (calls((Q, "x"), (OTHER, "Error: sold out")), {"unrecovered_tool": 3}),
    "a cancelled call": (calls((Q, None, "CancelledError")), {}),
    "coming back": (calls((Q, "x"), (OTHER, "y"), (Q, "x")), {"redundant_call": 4}),
    "a second look": (calls((Q, "x"), (Q, "x")), {}),
    "polling between work": (calls((Q, "wait"), (OTHER, "y"), (Q, "wait"), (Q, "done")), {}),
    "unrecorded results": (calls((Q, None), (OTHER, None), (Q, None)), {}),
    "good arguments": (asks("book", {"id": 1, "note": None}), {}),
    "a missing argument": (asks("book", {"cabin": "first"}), {"invalid_arguments": 2}),
    "broken JSON": (asks("book", '{"id": }'), {"invalid_arguments": 2}),
    "arguments that the sender cut": (asks("book", '{"id": 1, "no'), {}),
    "unrecorded arguments": (asks("book", None), {}),
    "bad arguments that failed": (
        asks("book", {"id": "x"}, ran("book", "Error: sold out"), chat(4, 5)),
        {"invalid_arguments": 3, "unrecovered_tool": 3},
    ),
    "Bedrock's schema": (
        asks("book", {}, offered=[{"toolSpec": {"name": "book", "inputSchema": {"json": SCHEMA}}}]),
        {"invalid_arguments": 2},
    ),
    "a made-up tool": (asks("fly", {}), {"unknown_tool": 2}),
    "a made-up tool that was refused": (asks("fly", {}, ran("fly", "There is no such tool.")), {"unknown_tool": 3}),
    "an unlisted tool that works": (asks("fly", {}, ran("fly", "Flown.")), {}),
    "an unlisted handoff": (asks("transfer_to_b", {}), {}),
    "no list of tools": (asks("fly", {}, offered=[]), {}),
    "a whole reply": (ends(REASONS, ["stop"]), {}),
    "length": (ends(REASONS, ["length"]), {"truncated_reply": 2}),
    "an enumeration": (ends("gen_ai.response.finish_reason", "FinishReason.MAX_TOKENS"), {"truncated_reply": 2}),
    "a filter": (ends("ai.response.finishReason", "content-filter"), {"filtered_reply": 2}),
    "in the message": (
        ends("gen_ai.output.messages", [says("assistant", "So") | {"finish_reason": "content_filter"}]),
        {"filtered_reply": 2},
    ),
    "in Anthropic's response": (responds({"content": [], "stop_reason": "max_tokens"}), {"truncated_reply": 2}),
    "in OpenAI's response": (responds({"incomplete_details": {"reason": "max_output_tokens"}}), {"truncated_reply": 2}),
    "a reply about reasons": (responds({"content": '{"stop_reason": "max_tokens"}'}), {}),
    "growth without counts": (uncounted(words, *DOUBLING), {"context_growth": 6}),
    "a conversation without counts": (uncounted(words, *range(6000, 90_000, 2500)), {}),
    "pictures without counts": (uncounted(picture, *DOUBLING), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_fault_is_found_at_its_evidence_and_a_look_alike_is_not(case):
    top, expected = CASES[case]
    found = [(each["kind"], int(each["span_id"], 16)) for each in Sketch(top).run["findings"] if each["kind"] in KINDS]
    assert sorted(found) == sorted(expected.items())


def test_arguments_are_judged_as_a_full_validator_judges_them():
    rng, validator, verdicts = random.Random(1), jsonschema.Draft202012Validator(SCHEMA), set()
    values = [None, True, 0, 1, 2.0, 2.5, 10, "first", "x", [], {}, [{"name": "A"}], [{"name": 1}], [{}], [1]]
    for _ in range(2000):
        names = rng.sample(["id", "cabin", "note", "people", "extra"], rng.randrange(3))
        arguments = rng.choice([{}, {"id": 1}]) | {name: rng.choice(values) for name in names}
        verdicts.add(valid := validator.is_valid(arguments))
        assert (schema_violation(arguments, SCHEMA) is None) == valid, arguments
    assert verdicts == {True, False}


def test_a_malformed_or_endless_schema_is_no_trouble():
    assert schema_violation({"a": 1}, {"anyOf": [{"$ref": "#"}] * 50}) is None
    keywords = ["type", "enum", "const", "required", "properties", "items", "anyOf", "$ref", "minimum", "a"]
    rng = random.Random(2)

    def junk(depth):
        if not depth or rng.random() < 0.3:
            return rng.choice([None, 1, True, "a", "#", "#/a", "object", [], ["a", 1], ["string"]])
        return rng.choice([[junk(depth - 1)], {key: junk(depth - 1) for key in rng.sample(keywords, 3)}])

    for _ in range(2000):
        schema = {key: junk(3) for key in rng.sample(keywords, 3)}
        assert schema_violation({"a": junk(2)}, schema) != "", json.dumps(schema)


@each_case
def test_the_tool_results_of_a_recording_bear_out_its_findings(case):
    for run_id in traces_of(case):
        whole = run_of(case, run_id)
        results = {
            each.span_id: json.loads(bytes(each.data)) for each in whole.events if each.debug_type == "tool_result"
        }
        last = {result["tool"]: result for result in results.values()}
        asked = [(result["tool"], result["args"], result["result_summary"]) for result in results.values()]
        for finding in (each for each in whole.run.findings if each.kind in KINDS):
            assert finding.kind in ("unrecovered_tool", "redundant_call"), finding
            result = results[finding.span_id]
            if finding.kind == "unrecovered_tool":
                assert not last[result["tool"]]["success"], finding
            else:
                assert asked.count((result["tool"], result["args"], result["result_summary"])) > 1, finding
