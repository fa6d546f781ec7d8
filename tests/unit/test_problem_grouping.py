"""Errors of one cause share a problem, and errors of different causes don't."""

import random

import pytest
from recorded import each_case, run_of, traces_of
from spanlane.common.finding_kinds import ABOUT_THE_AGENT
from spanlane.runs.problems import occurrences
from spanlane.runs.problems.key_line import key_line
from spanlane.runs.problems.masking import masked, wording

PYTHON = 'Traceback (most recent call last):\n  File "/app/{0}.py", line 4, in run\n    go()\n{1}'
CAUSES = [
    ["Error: user not found", "user u_17 not found", "User 'ann' not found.", "Error: user ann@example.com not found"],
    ["order 12 not found", "order #W99 not found", "Order QXRTBZ not found", '{"error": "order A-7 not found"}'],
    ["No forecast for Paris", "No forecast for New York", "No forecast for São Paulo", "No forecast for SFO"],
    ["price is 404, but paid $1,200.50", "price is 12, but paid -3"],
    ["HTTP 429", "HTTP 429."],
    ["HTTP 503"],
    ["1 validation error for Order\nid\n  Field required", "2 validation errors for Order\nname\n  too long"],
    [
        "Error code: 429 - {'error': {'message': 'Rate limit reached in org-a1B2. Try again in 1.2s.', 'type': 'x'}}",
        'Error code: 429 - {"error": {"message": "Rate limit reached in org-zz9. Try again in 340ms.", "type": "x"}}',
    ],
    ["Error code: 429 - {'error': {'message': \"You've exceeded your quota\", 'type': 'x'}}"],
    [f"Client error '404 Not Found' for url 'https://a.test/{path}'\nFor more, see" for path in ("a", "b?c=1")],
    ["Client error '403 Forbidden' for url 'https://a.test/a'"],
    [f"404 Client Error: Not Found for url: https://a.test/{path}" for path in ("a", "b")],
    ["bad key [redacted:0123456789ab] given", "bad key [redacted:abcdefabcdef] given", "bad key [redacted] given"],
    [
        "can't open /tmp/a/b.txt: it isn't there",
        "can't open C:\\x\\y.txt: it isn't there",
        "can't open src/a.py: it isn't there",
    ],
    ["expired at 2025-01-02T03:04:05Z", "expired at 2026-11-12 13:14:15.5+02:00"],
    [f"no job {id}" for id in ("deadbeef-aaaa-4bbb-8ccc-abcdefabcdef", "123e4567-e89b-12d3-a456-426614174000")],
    ["订单12345不存在", "订单A77不存在"],
    ["用户12345不存在"],
    ["connect ECONNREFUSED 127.0.0.1:80", "connect ECONNREFUSED 10.0.0.7:5432"],
    ["connect ETIMEDOUT 127.0.0.1:80"],
    ["invalid JSON"],
    ["invalid URL"],
    ["Connection Refused"],
    ["Connection Reset"],
    [
        '{"success": false, "code": "out_of_stock", "sku": "a1"}',
        '{"success": false, "code": "out_of_stock", "sku": "b"}',
    ],
    ['{"success": false, "code": "card_declined"}'],
    ['{"error": {"code": 500}}'],
    ['{"error": {"code": 401}}'],
    [
        PYTHON.format("a", "KeyError: 'a'"),
        PYTHON.format("b", "OSError: x\n\nDuring handling:\n\n" + PYTHON.format("c", "KeyError: 'b'")),
        "KeyError('c')",
        "An error occurred while running the tool. Please try again. Error: KeyError: 'd'",
    ],
    [PYTHON.format("a", "shop.errors.OutOfStock: 3 left"), PYTHON.format("b", "OutOfStock: 0 left")],
    [
        'Exception in thread "main" java.lang.IllegalStateException: pool 3 is closed\n\tat a.B.c(B.java:1)',
        "java.lang.IllegalStateException: pool 9 is closed\n\tat a.D.e(D.java:7)\nCaused by: java.io.IOException: x",
    ],
    [
        "/app/a.js:3\n  x.y\n    ^\n\nTypeError: Cannot read properties of null (reading 'y')\n    at f (a.js:3:5)",
        "TypeError: Cannot read properties of null (reading 'z')\n    at g (/app/b.js:9:1)",
    ],
    [f"panic: runtime error: index out of range [{n}] with length {n}\n\ngoroutine {n} [running]:" for n in (1, 5)],
    [f"thread 'main' panicked at src/main.rs:{n}:5:\nattempt to divide by zero\nnote: run with" for n in (2, 40)],
    ["thread 'main' panicked at src/main.rs:2:5:\nattempt to add with overflow"],
    [f"Unhandled exception. System.TimeoutException: Waited {n} ms\n   at A.B() in /a.cs:line {n}" for n in (1, 2)],
    [f"/app/{name}.rb:3:in `/': divided by 0 (ZeroDivisionError)\n\tfrom a.rb:9" for name in "ab"],
]


def cause_of(text, stated_type=None):
    kind, line = key_line(stated_type, text)
    return kind, wording(masked(line))


@pytest.mark.parametrize("texts", CAUSES, ids=lambda texts: ascii(texts[0][:30]))
def test_one_cause_is_one_problem(texts):
    assert len(set(map(cause_of, texts))) == 1


def test_different_causes_stay_apart():
    causes = [cause_of(texts[0]) for texts in CAUSES]
    assert [cause for cause in causes if causes.count(cause) > 1] == []


def test_a_type_reads_the_same_however_it_was_sent():
    ways = [("bad", "builtins.ValueError"), ("ValueError: bad", None), ("ValueError: bad", "tool_error")]
    assert {cause_of(*way) for way in ways} == {("ValueError", "bad")}


def test_any_text_has_a_short_key_line():
    pieces = [
        *"{}[]()<>'\"`:\\/ \n…=.-",
        "Error",
        "KeyError(",
        '"error": ',
        "Traceback (most recent call last)",
        "é",
        "4",
    ]
    chance = random.Random(1)
    for _ in range(3000):
        _, line = key_line(None, "".join(chance.choices(pieces, k=chance.randrange(12) ** 2)))
        assert "\n" not in line and len(masked(line)) <= len(line) <= 300


def test_every_kind_of_finding_has_a_title_or_is_about_a_failure():
    about_a_failure = {"failure_origin", "swallowed_error", "repeated_error", "unrecovered_tool"}
    assert set(ABOUT_THE_AGENT) == {*occurrences._OF_AN_AGENT, *occurrences._OF_A_CALL, *about_a_failure}


@each_case
def test_every_failure_of_a_recording_is_in_a_problem(case):
    for run_id in traces_of(case):
        whole = run_of(case, run_id)
        run = whole.run
        assert run.problems == [each.id for each in run.occurrences] == list(dict.fromkeys(run.problems))
        assert {each.span_id for each in run.occurrences} <= {step.span_id for step in whole.steps}
        assert run.problems or not any(event.debug_type == "error" for event in whole.events)
