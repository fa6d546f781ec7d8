"""A test as it is recorded, and whether what came back passes it."""

import json
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from spanlane.runs.model import Instant
from spanlane.scrub import scrub_text


class SkillTest(Struct):
    id: str
    case: str
    input: Any
    expected: Any
    """An example's output, `accepted`, `rejected`, or null for an input that was typed."""
    app: str
    environment: str
    created_at: Instant
    outcome: str = "running"
    passed: bool = False
    output: Any = None
    error: str | None = None
    run_id: str | None = None
    duration_ms: float | None = None


def scrubbed(value: Any) -> Any:
    """Scrub the value as JSON text, where a secret's name is beside it. It stays text if that breaks the JSON."""
    text = scrub_text(json.dumps(value, ensure_ascii=False)).encode(errors="replace")
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text.decode()


def judged(test: SkillTest, outcome: str, output: Any, error: str | None, duration_ms: float | None) -> SkillTest:
    output, error = scrubbed(output), error and scrub_text(error)
    passed = outcome == ("invalid_input" if test.expected == "rejected" else "ok")
    if outcome == "ok" and not passed:
        error = "The registered contract rejects this input, and the app's copy took it."
    elif outcome == "ok" and isinstance(test.expected, dict):
        got = output if isinstance(output, dict) else {}
        if wrong := [name for name, value in test.expected.items() if got.get(name) != value]:
            passed, error = False, f"The output differs from the example's in {', '.join(wrong)}."
    run_id = None if outcome == "busy" else test.id
    return replace(
        test, outcome=outcome, passed=passed, output=output, error=error, run_id=run_id, duration_ms=duration_ms
    )
