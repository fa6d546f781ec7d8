"""A convention says which keys mean what. It is a TOML file, described in docs/internals/development.md."""

import dataclasses
import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, RETRIEVAL, STEP, TOOL, WORKFLOW

Keys = tuple[str, ...]

KINDS = (AGENT, LLM, TOOL, HANDOFF, EMBEDDING, RETRIEVAL, WORKFLOW, STEP)
POINTER = "#"
"""`request#tools.0.name` is a path into the JSON in the attribute `request`."""
ANY = "*"
USUAL_RANK = 50


@dataclass(frozen=True, slots=True)
class Fields:
    """The attributes that may hold each fact, best first."""

    agent: Keys = ()
    own_name: Keys = ()
    """Names the agent on an agent span and the tool on a tool span, and means nothing elsewhere."""
    within: Keys = ()
    tool: Keys = ()
    call_id: Keys = ()
    arguments: Keys = ()
    result: Keys = ()
    model: Keys = ()
    requested_model: Keys = ()
    provider: Keys = ()
    response_id: Keys = ()
    input_tokens: Keys = ()
    uncached_input_tokens: Keys = ()
    """Input that leaves out the tokens read from and written to the cache."""
    running_input_tokens: Keys = ()
    """Input from a sender that adds the counts of a tool loop's earlier calls to each later one."""
    output_tokens: Keys = ()
    answer_tokens: Keys = ()
    """Output that leaves out the reasoning."""
    reasoning_tokens: Keys = ()
    total_tokens: Keys = ()
    cache_read: Keys = ()
    cache_write: Keys = ()
    cache_write_1h_tokens: Keys = ()
    cache_audio_read_tokens: Keys = ()
    cache_image_read_tokens: Keys = ()
    input_audio_tokens: Keys = ()
    input_image_tokens: Keys = ()
    input_video_tokens: Keys = ()
    output_audio_tokens: Keys = ()
    output_image_tokens: Keys = ()
    output_video_tokens: Keys = ()
    audio_seconds: Keys = ()
    input_characters: Keys = ()
    web_searches: Keys = ()
    service_tier: Keys = ()
    billed_cost: Keys = ()
    """Dollars that were really charged. A cost that an instrumentation worked out is not one."""
    usage: Keys = ()
    """A JSON object of counts."""
    session: Keys = ()
    user: Keys = ()
    release: Keys = ()
    tags: Keys = ()
    """A list, or texts joined by commas. Every one of these keys counts."""
    title: Keys = ()
    system: Keys = ()
    input_messages: Keys = ()
    output_messages: Keys = ()
    output_calls: Keys = ()
    history: Keys = ()
    """An agent's whole conversation."""
    input: Keys = ()
    output: Keys = ()
    transfer_from: Keys = ()
    transfer_to: Keys = ()
    error_type: Keys = ()
    error_message: Keys = ()


FIELDS = tuple(field.name for field in dataclasses.fields(Fields))
_SECTIONS = ("title", "rank", "when", "kinds", "span_names", "fields", "prefixes", "details")
_PLACEHOLDERS = ("{agent}", "{tool}")


@dataclass(frozen=True, slots=True)
class SpanName:
    """Spans whose name fits `pattern` are of this kind. The name may hold the agent's or the tool's."""

    pattern: str
    kind: str
    expression: re.Pattern[str]
    fixed_text: str
    """Every name that fits contains this, which is quicker to look for."""


@dataclass(frozen=True, slots=True)
class Convention:
    name: str
    """The name is that of its file, without the suffix."""
    title: str
    rank: int
    """Where two conventions give the same fact, the lower rank wins."""
    markers: Keys
    """If given, the convention applies only to a span with one of these attributes..."""
    scopes: Keys
    """...or from an instrumentation scope whose name contains one of these."""
    kinds: Mapping[str, Mapping[str, str]]
    """For each attribute that declares a kind, what its values mean, in lower case."""
    span_names: tuple[SpanName, ...]
    fields: Fields
    flat_input: Keys
    flat_output: Keys
    """Prefixes of messages that are spread over numbered attributes."""
    metadata: Keys
    """Prefixes under which a framework's or an app's own names are passed on."""
    run_metadata: Keys
    """Prefixes of metadata that is about the whole run, so that no rule may take it for the span's own."""
    details: Mapping[str, Keys]
    """What only a framework's rule reads, under a name that is the same in every convention."""

    def applies(self, scope: str, keys: Collection[str]) -> bool:
        if not (self.markers or self.scopes):
            return True
        return any(key in keys for key in self.markers) or any(part in scope for part in self.scopes)


class BadConvention(ValueError):
    """Its message names the file, the place in it and what is wrong."""


def load(path: Path) -> Convention:
    try:
        return _convention(path.stem, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise BadConvention(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadConvention(f"{path} isn't UTF-8 text, as TOML must be.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadConvention(f"{path} isn't valid TOML: {error}.") from None
    except BadConvention as error:
        raise BadConvention(f"{path}: {error}") from None


def _convention(name: str, file: dict[str, Any]) -> Convention:
    _table(file, "the file", _SECTIONS)
    title, rank = file.get("title", name), file.get("rank", USUAL_RANK)
    if type(title) is not str:
        raise BadConvention("title must be a text.")
    if type(rank) is not int:
        raise BadConvention("rank must be a whole number.")
    when = _lists(file, "when", ("keys", "scopes"))
    prefixes = _lists(file, "prefixes", ("input_messages", "output_messages", "metadata", "run_metadata"))
    kinds = _table(file.get("kinds", {}), "[kinds]")
    return Convention(
        name=name,
        title=title,
        rank=rank,
        markers=when.get("keys", ()),
        scopes=when.get("scopes", ()),
        kinds={
            key: {value.lower(): kind for value, kind in _meanings(meanings, f'[kinds."{key}"]').items()}
            for key, meanings in kinds.items()
        },
        span_names=tuple(_span_name(*each) for each in _meanings(file.get("span_names", {}), "[span_names]").items()),
        fields=Fields(**_lists(file, "fields", FIELDS)),
        flat_input=prefixes.get("input_messages", ()),
        flat_output=prefixes.get("output_messages", ()),
        metadata=prefixes.get("metadata", ()),
        run_metadata=prefixes.get("run_metadata", ()),
        details=_lists(file, "details"),
    )


def _table(value: Any, place: str, allowed: Collection[str] = ()) -> dict[str, Any]:
    if type(value) is not dict:
        raise BadConvention(f"{place} must be a table.")
    for name in value:
        if allowed and name not in allowed:
            raise BadConvention(f"{place} has the unknown name {name!r}. {_choices(name, allowed)}")
    return value


def _choices(name: str, allowed: Collection[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), allowed, 1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {', '.join(allowed)}."


def _lists(file: dict[str, Any], section: str, allowed: Collection[str] = ()) -> dict[str, Keys]:
    lists = {}
    for name, value in _table(file.get(section, {}), f"[{section}]", allowed).items():
        texts = value if type(value) is list else [value]
        if not all(type(text) is str and text for text in texts):
            raise BadConvention(f"{name} in [{section}] must be a text or a list of texts, none of them empty.")
        lists[name] = tuple(texts)
    return lists


def _meanings(value: Any, place: str) -> dict[str, str]:
    meanings = _table(value, place)
    for name, kind in meanings.items():
        if type(kind) is dict:
            raise BadConvention(f"{name!r} in {place} is a table, not a kind. Put quotes around a name with dots.")
        if kind not in KINDS:
            raise BadConvention(f"{name!r} in {place} has the unknown kind {kind!r}. {_choices(str(kind), KINDS)}")
    return meanings


def _span_name(pattern: str, kind: str) -> SpanName:
    pieces = re.split(r"(\*|\{agent\}|\{tool\})", pattern)
    open_parts = pieces[1::2]
    # More open parts would let a long name take very long to match.
    if len(open_parts) > 2 or any(open_parts.count(each) > 1 for each in _PLACEHOLDERS):
        raise BadConvention(
            f"{pattern!r} in [span_names] may have two of *, {{agent}} and {{tool}} at most, and no name twice."
        )
    expression = "".join(
        ".*" if piece == ANY else f"(?P<{piece[1:-1]}>.+)" if piece in _PLACEHOLDERS else re.escape(piece)
        for piece in pieces
    )
    return SpanName(pattern, kind, re.compile(expression, re.S), max(pieces[::2], key=len))
