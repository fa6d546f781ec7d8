"""The fields of the filter language, each with its SQL over a row of the runs table."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from hashlib import sha256
from typing import Literal

from spanlane.store.engines.engine import Params


class FilterError(ValueError):
    """A filter that can't be read. The message says what to write instead."""


def parameter_name(*meaning: object) -> str:
    """Names follow from what they stand for, so that several filters can share one statement."""
    return f"filter_{sha256(ascii(meaning).encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Field:
    name: str
    type: Literal["text", "list", "number", "time", "score"]
    expression: str
    help: str
    matches: str = ""
    """The condition for having `{value}`, where that is more than equality."""
    choices: tuple[str, ...] = ()
    key: str = ""
    """What follows the dot in `meta.KEY` and `score.NAME`."""

    @property
    def sql(self) -> str:
        """The run's value, which needs `params`. A text that it lacks is null or empty, and a number null.

        A score has none, since scores have a table of their own.
        """
        return self.expression.replace("{key}", self.key_sql)

    @property
    def is_numeric(self) -> bool:
        return self.type == "number" or (self.type == "score" and bool(self.key))

    @property
    def key_sql(self) -> str:
        return f"{{{parameter_name(self.key)}:String}}"

    @property
    def params(self) -> Params:
        return {parameter_name(self.key): self.key} if self.key else {}


_SKILL = "arrayExists((n, v) -> n = {value} OR concat(n, '@', v) = {value}, `skill_calls.skill`, `skill_calls.version`)"
_PROBLEM = "arrayExists(each -> startsWith(each, lower({value})), problems)"
_RERUN_OF = "ifNull(startsWith(rerun_of, lower({value})), 0)"
_EDGES = "arrayMap((a, b) -> concat(a, ' > ', b), arrayPopBack(path), arrayPopFront(path))"
_TOKENS = "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)"

FIELDS = {
    field.name: field
    for field in (
        Field("app", "text", "app", "The app that started the run"),
        Field("environment", "text", "environment", "The deployment environment"),
        Field(
            "status", "text", "status", "How the run ended", choices=("ok", "error", "paused", "running", "incomplete")
        ),
        Field("release", "text", "release", "The app's release"),
        Field("agent", "list", "agents", "An agent that ran"),
        Field("tool", "list", "tools", "A tool that was called"),
        Field("model", "list", "models", "A model that was called"),
        Field(
            "skill", "list", "arrayDistinct(`skill_calls.skill`)", "A skill that was called, or NAME@VERSION", _SKILL
        ),
        Field("finding", "list", "arrayDistinct(`findings.kind`)", "A kind of finding, such as tool_loop"),
        Field("problem", "list", "problems", "The id of one of its problems, or the start of it", _PROBLEM),
        Field("user", "text", "user_id", "The user's id"),
        Field("session", "text", "session_id", "The session's id"),
        Field("tag", "list", "tags", "One of the run's tags"),
        Field("meta.KEY", "text", "metadata[{key}]", "The metadata under a key"),
        Field("prompt", "list", "arrayDistinct(mapValues(prompts))", "The version of an agent's prompt"),
        Field("path", "text", "arrayStringConcat(path, ' > ')", "The whole path, such as agent:a > tool:b"),
        Field("edge", "list", f"arrayDistinct({_EDGES})", "Two neighbours in the path, such as agent:a > tool:b"),
        Field("name", "text", "name", "The run's name"),
        Field("id", "text", "id", "The run's id, or the start of it", "startsWith(id, lower({value}))"),
        Field(
            "traces",
            "text",
            "if(has_ai_step, 'ai', 'other')",
            "Traces with an AI step (ai, the default), with none (other), or all",
            "({value} = 'all' OR has_ai_step = ({value} = 'ai'))",
            ("ai", "other", "all"),
        ),
        Field("rerun_of", "text", "rerun_of", "The id of the run that it is a rerun of, or the start of it", _RERUN_OF),
        Field("rerun", "text", "rerun_id", "The id that spanlane rerun gave to one start of the program"),
        Field("score", "score", "", "The name of a score that the run has"),
        Field("score.NAME", "score", "", "A score's value or label"),
        Field("cost", "number", "cost_usd", "The cost in US dollars"),
        Field("duration", "number", "duration_ms", "How long the run took, such as 500ms, 5s or 2m"),
        Field("tokens", "number", _TOKENS, "Input and output tokens together"),
        Field("input_tokens", "number", "input_tokens", "Input tokens"),
        Field("output_tokens", "number", "output_tokens", "Output tokens"),
        Field("cached_input_tokens", "number", "cached_input_tokens", "Input tokens that came from a cache"),
        Field("llm_calls", "number", "llm_calls", "How many model calls it made"),
        Field("tool_calls", "number", "tool_calls", "How many tool calls it made"),
        Field("unpriced_calls", "number", "unpriced_calls", "How many model calls have tokens and no cost"),
        Field("spans", "number", "span_count", "How many spans it has"),
        Field("since", "time", "started_at", "Started at or after an age (24h), a date or a time"),
        Field("until", "time", "started_at", "Started before an age (24h), a date or a time"),
    )
}
_KEYED = {name.partition(".")[0]: field for name, field in FIELDS.items() if "." in name}


def field_named(name: str) -> Field:
    """The field of this name, such as `tool` or `meta.plan`. Raises `FilterError`, which suggests the nearest."""
    head, dot, key = name.partition(".")
    head = head.lower()
    if key and head in _KEYED:
        return replace(_KEYED[head], name=f"{head}.{key}", key=key)
    if not dot and head in FIELDS:
        return FIELDS[head]
    known = {each.partition(".")[0]: each for each in FIELDS}
    alike = [each for each in known if head and (each.startswith(head) or head.startswith(each))]
    nearest = get_close_matches(head, alike, 1, 0) or get_close_matches(head, known, 1)
    advice = f"Did you mean {known[nearest[0]]}?" if nearest else f"The fields are {', '.join(FIELDS)}."
    raise FilterError(f"There is no field {name[:60]}. {advice} Text to search for can go in quotes.")
