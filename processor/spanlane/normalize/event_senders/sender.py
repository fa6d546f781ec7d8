"""What the file of an event sender declares."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from spanlane.common.memo import Memo
from spanlane.normalize.record import Record

Keys = tuple[str, ...]
Condition = dict[str, re.Pattern]  # type: ignore[type-arg]  # msgspec looks types up by their bare class.
"""For each attribute, a regular expression for its whole value. A missing attribute has the empty value."""


class Step(Struct, frozen=True, forbid_unknown_fields=True):
    """One kind of record. Every tuple lists attributes, of which the first that has a value is used."""

    when: Condition
    kind: Literal["prompt", "subagent", "llm", "tool", "answer", "end", "step"]
    started: bool = False
    """The record says that a call has begun, and another will report its end."""
    failed: Condition | None = None
    delegates: Condition | None = None
    """When a tool runs a sub-agent."""
    agent: Keys = ()
    input: Keys = ()
    output: Keys = ()
    error: Keys = ()


class Sender(Struct, frozen=True, forbid_unknown_fields=True):
    agent: str
    scope: re.Pattern  # type: ignore[type-arg]
    session: Keys
    events: tuple[Step, ...]
    spans: tuple[Step, ...] = ()
    """In both, the first that matches is used."""
    prompt: Keys = ()
    """The id of the prompt that an event belongs to. Without any, a session is one run."""
    prompt_suffix: re.Pattern | None = None  # type: ignore[type-arg]
    """The part of that id which changes during a run."""
    traces_are_runs: bool = False
    """Whether its traces hold a prompt each. An event with a trace id then stays in that trace."""
    aside: Condition | None = None
    """Work beside the conversation, such as writing a title, which gives a run neither its answer nor its status."""
    subagent_id: Keys = ()
    user: Keys = ()
    provider: str = ""
    model: Keys = ()
    tool: Keys = ()
    call_id: Keys = ()
    duration_ms: Keys = ()
    error_type: Keys = ()
    usage: dict[str, Keys] = {}
    """For each of the GenAI conventions' counts, the attributes that add up to it."""

    def step_of(self, record: Record) -> Step | None:
        return next((step for step in (self.events if record.is_log else self.spans) if holds(step.when, record)), None)


def holds(condition: Condition | None, record: Record) -> bool:
    if condition is None:
        return False
    return all(pattern.fullmatch(record.attributes.get(key, "")) for key, pattern in condition.items())


def _compile(_: type, text: Any) -> re.Pattern[str]:
    return re.compile(text, re.DOTALL)


def _load(path: Path) -> Sender:
    return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), Sender, dec_hook=_compile)


_SENDERS = [_load(path) for path in sorted(Path(__file__).parent.glob("*.toml"))]

SENDER_OF_SCOPE: Memo[str, Sender | None] = Memo(
    lambda scope: next((sender for sender in _SENDERS if sender.scope.fullmatch(scope)), None), len
)
