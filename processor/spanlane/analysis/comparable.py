"""The content of a step that counts in a comparison, and a digest of it that is small enough to keep for every step."""

from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile, groupby, takewhile
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest, xxh32_intdigest

from spanlane.analysis.as_recorded import restore_spelling
from spanlane.analysis.call_layers import call_layers
from spanlane.analysis.detail import StepDetail, step_detail
from spanlane.analysis.diff import canonical
from spanlane.analysis.prompt_diff import prompt_of
from spanlane.analysis.volatile import MARK, Masker
from spanlane.normalize.messages import Json, has_content
from spanlane.normalize.model import AGENT, RETRIEVAL, TOOL, Span
from spanlane.normalize.record import Record
from spanlane.normalize.requests import parameters_of, settings_of, tools_of
from spanlane.normalize.spelling import as_recorded
from spanlane.normalize.summaries import tool_arguments
from spanlane.runs.model import OK, Assembled, Step

INPUT_PARTS = ("system", "messages", "arguments", "input", "tools", "settings", "parameters")
OUTPUT_PARTS = ("reply", "result", "output", "documents", "events", "error")
REQUESTS = frozenset(("messages", "arguments", "input"))
_CAPTURED = REQUESTS | {"system", "reply", "result", "output", "documents"}
"""The parts that are left out when content capture is off."""
_DROPPED = "dropped"
"""This stands among the parts of a span whose sender dropped attributes or events. It is never compared."""
_WITH_CALLS = frozenset(("messages", "reply"))
_BORROWED = ("system", "messages", "arguments", "tools", "reply", "result")


class Part(NamedTuple):
    masked: Any
    exact: Any


Parts = dict[str, Part]
"""The parts of a step's content that were recorded, by name."""


class Digest(NamedTuple):
    """`input` and `output` are 0 when nothing was recorded."""

    name: str
    input: int
    output: int
    parts: dict[str, int]
    """See `fingerprints`."""
    calls: dict[str, list[tuple[str, int | None]]]
    """The `tool_calls` of the reply and of the messages, each as a name and a hash of any recorded arguments."""


class Verdict(NamedTuple):
    """The names of the parts of two steps that are not exactly the same."""

    different: list[str]
    masked: list[str]
    """These differ only in values that are masked."""
    unrecorded: list[str]
    """These were recorded for only one of the steps."""


def fingerprints(parts: Parts) -> dict[str, int]:
    """For each part, a hash of its masked form, then 32 bits of its exact form, then whether anything was masked."""
    found = {}
    for name, part in parts.items():
        masked = canonical(part.masked)
        found[name] = xxh3_64_intdigest(masked) << 33 | xxh32_intdigest(canonical(part.exact)) << 1 | (MARK in masked)
    return found


def judge(a: Step, b: Step, x: dict[str, int], y: dict[str, int]) -> Verdict:
    """Compare the fingerprints `x` of step `a` with the fingerprints `y` of step `b`."""
    verdict = Verdict([], [], [])
    if x == y:
        return verdict
    for name in (*INPUT_PARTS, *OUTPUT_PARTS):
        one, other = x.get(name), y.get(name)
        if one is None or other is None:
            if one != other:
                is_unrecorded = _unrecorded(name, a, x) if one is None else _unrecorded(name, b, y)
                (verdict.unrecorded if is_unrecorded else verdict.different).append(name)
        elif (one ^ other) >> 1 & 0xFFFFFFFF == 0:
            continue
        elif one >> 33 != other >> 33:
            verdict.different.append(name)
        elif one & 1:
            verdict.masked.append(name)
    return verdict


def _unrecorded(name: str, step: Step, parts: dict[str, int]) -> bool:
    """Whether a missing part may only have gone unrecorded. Much of a call is recorded from its response."""
    if name in ("events", "error"):
        return False
    return name in REQUESTS or step.status != OK or _DROPPED in parts or _CAPTURED.isdisjoint(parts)


def comparable_parts(run: Assembled, index: int, read: Callable[[str], list[Record]], masker: Masker) -> Parts:
    """Return a step's parts, with those that only its other layers recorded. `read` gives a span id's records."""

    def parts_of(place: int) -> Parts:
        step, source = run.steps[place], run.sources[place]
        if detail := step_detail(step, source, read(step.span_id)):
            restore_spelling(detail)
        return _own(detail, source, masker)

    return _filled(run, index, parts_of)


def _filled(run: Assembled, index: int, parts_of: Callable[[int], dict[str, Any]]) -> dict[str, Any]:
    parts = parts_of(index)
    for place, shares_output in call_layers(run).get(index, ()):
        layer = parts_of(place)
        shared = (name for name in _BORROWED if name in layer and (shares_output or name in INPUT_PARTS))
        parts = {name: layer[name] for name in shared} | parts
    return parts


def _own(detail: StepDetail | None, source: Span, masker: Masker) -> Parts:
    parts: Parts = {}
    if detail is None:
        return parts

    def add(name: str, value: Any, asked: bool = False, state: bool = False) -> None:
        if value is not None:
            parts[name] = Part(masker.value(value, asked, state), value)

    if detail.input_messages is not None:
        prompt = prompt_of([detail])
        if prompt.system:
            parts["system"] = Part(masker.text(prompt.system, asked=True), prompt.system)
        for name, messages in (("messages", prompt.messages), ("reply", detail.output_messages or [])):
            # With capture off, the names of the tools that a reply called are still worth comparing.
            if has_content(messages) or any(part.get("name") for each in messages for part in each["parts"]):
                parts[name] = Part(_in_any_order(masker.value(messages)), messages)
        add("tools", prompt.tools or None, asked=True)
    elif source.facts.kind == TOOL:
        [arguments] = as_recorded([detail.input and tool_arguments(detail.input)], [detail.input])
        add("arguments", arguments, asked=True)
        add("result", detail.output)
    else:
        # A framework's state collects the results of parallel branches as they finish.
        is_state = detail.kind != RETRIEVAL
        add("input", detail.input, (detail.input or "")[:1] not in ("{", "["), is_state)
        add("documents", detail.documents)
        add("output", None if detail.documents else detail.output, False, is_state)
        if detail.kind == AGENT:
            add("tools", tools_of(detail.attributes) or None, asked=True)
    add("settings", settings_of(detail.attributes) or None)
    add("parameters", parameters_of(detail.attributes) or None, asked=True)
    if source.facts.dropped:
        add(_DROPPED, True)
    if stated := source.facts.stated:
        add("events", [{event.debug_type: event.data} for event in stated])
    if failure := source.facts.failure:
        add("error", f"{failure.type}: {failure.message}")
    return parts


def _in_any_order(messages: list[Json]) -> list[Json]:
    """Tool calls that were asked for together, and results that came back together, in one fixed order."""
    for message in messages:
        parts = groupby(message["parts"], lambda part: part.get("type") in ("tool_call", "tool_call_response"))
        message["parts"] = [part for together, some in parts for part in (_sorted(some) if together else some)]
    groups = groupby(messages, lambda message: message["role"] == "user")
    return [message for by_user, some in groups for message in (some if by_user else _by_turn(some))]


def _by_turn(messages: Iterable[Json]) -> Iterator[Json]:
    for _, same_role in groupby(messages, lambda message: message["role"]):
        yield from _sorted(same_role)


def _sorted(items: Iterable[Json]) -> list[Json]:
    return sorted(items, key=canonical)


def tool_calls(parts: Parts, name: str) -> list[Json]:
    """The masked tool calls in a step's `reply`, or in the model's last turn among its `messages`."""
    messages = parts[name].masked if name in parts else []
    if name == "messages":
        earlier = dropwhile(lambda message: message["role"] != "assistant", reversed(messages))
        messages = list(takewhile(lambda message: message["role"] == "assistant", earlier))
    return [part for message in messages for part in message["parts"] if part.get("type") == "tool_call"]


def _asked(call: Json) -> tuple[str, int | None]:
    arguments = call.get("arguments")
    return str(call.get("name")), None if arguments is None else xxh3_64_intdigest(canonical(arguments))


def digests(run: Assembled, spans: Iterable[tuple[str, list[Record]]]) -> list[Digest]:
    """Make a digest for each step, from each span id's whole records."""
    masker = Masker(run)
    places: dict[str, list[int]] = {}
    for n, step in enumerate(run.steps):
        places.setdefault(step.span_id, []).append(n)
    own: dict[int, dict[str, int]] = {}
    calls: dict[int, dict[str, Any]] = {}
    for span_id, records in spans:
        for n in places.get(span_id, ()):
            content = _own(step_detail(run.steps[n], run.sources[n], records), run.sources[n], masker)
            own[n] = fingerprints(content)
            calls[n] = {name: [*map(_asked, tool_calls(content, name))] for name in content.keys() & _WITH_CALLS}
    found = []
    for n, step in enumerate(run.steps):
        parts = _filled(run, n, lambda place: own.get(place, {}))
        sides = (
            tuple((name, parts[name] >> 33) for name in names if name in parts) for names in (INPUT_PARTS, OUTPUT_PARTS)
        )
        given, made = (hash(side) if side else 0 for side in sides)
        asked = _filled(run, n, lambda place: calls.get(place, {}))
        found.append(Digest(masker.text(step.tool or step.name), given, made, parts, asked))
    return found
