"""The content of a step that counts in a comparison, and a digest of it that is small enough to keep for every step."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from spanlane.normalize.messages import Json
from spanlane.normalize.model import AGENT, RETRIEVAL, TOOL, Span
from spanlane.normalize.record import Record
from spanlane.normalize.summaries import tool_arguments
from spanlane.normalize.values import loads_object
from spanlane.runs.detail import step_detail
from spanlane.runs.diff import canonical
from spanlane.runs.model import Assembled, Step
from spanlane.runs.prompt_diff import prompt_of, tools_of
from spanlane.runs.volatile import Masker

_MORE_INPUT = ("gen_ai.request.", "gen_ai.retrieval.query", "reranker.input_documents")
_MORE_OUTPUT = ("retrieval.documents", "gen_ai.retrieval.documents", "reranker.output_documents")
_SETTING = re.compile(
    r"temperature|top_[pk]|max_\w*tokens|seed|stop|\w+_penalty|tool_choice|response_format|reasoning\w*"
)


class Essence(NamedTuple):
    input: Json
    output: Json


class Digest(NamedTuple):
    """`input` and `output` are 0 when nothing was recorded."""

    name: str
    input: int
    output: int


def essence(step: Step, source: Span, records: list[Record], masker: Masker) -> Essence:
    detail = step_detail(step, source, records)
    if detail is None:
        return Essence({}, {})
    given: Json
    made: Json
    if detail.input_messages is not None:
        prompt = prompt_of([detail])
        given = {
            "system": masker.text(prompt.system),
            "messages": _in_any_order(masker.value(prompt.messages)),
            "tools": masker.value(prompt.tools, asked=True),
        }
        made = {"reply": _in_any_order(masker.value(detail.output_messages))}
    elif source.facts.kind == TOOL:
        given = {"arguments": masker.value(detail.input and tool_arguments(detail.input), asked=True)}
        made = {"result": masker.value(detail.output)}
    else:
        # A framework's state collects the results of parallel branches as they finish.
        is_state = step.kind != RETRIEVAL
        is_text = (detail.input or "")[:1] not in ("{", "[")
        given = {"input": masker.value(detail.input, is_text, is_state)}
        made = {"output": masker.value(detail.output, False, is_state)}
        if step.kind == AGENT:
            given["tools"] = masker.value(tools_of(detail.attributes), asked=True)
    for side, name, prefixes in ((given, "settings", _MORE_INPUT), (made, "documents", _MORE_OUTPUT)):
        side[name] = masker.value({key: value for key, value in detail.attributes.items() if key.startswith(prefixes)})
    # Some instrumentations put the whole response in this attribute.
    parameters = loads_object(str(detail.attributes.get("llm.invocation_parameters", "")))
    given["settings"] |= {key: value for key, value in parameters.items() if _SETTING.fullmatch(key)}
    made["events"] = [{event.debug_type: masker.value(event.data)} for event in source.facts.stated]
    made["error"] = source.facts.failure and masker.text(f"{source.facts.failure.type}: {source.facts.failure.message}")
    return Essence(*({k: v for k, v in side.items() if v not in (None, "", [], {})} for side in (given, made)))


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


def digests(run: Assembled, spans: Iterable[tuple[str, list[Record]]]) -> list[Digest]:
    """One for each step, from each span id's whole records."""
    masker = Masker(run)
    places: dict[str, list[int]] = {}
    for n, step in enumerate(run.steps):
        places.setdefault(step.span_id, []).append(n)
    found = [Digest(masker.text(step.tool or step.name), 0, 0) for step in run.steps]
    for span_id, records in spans:
        for n in places.get(span_id, ()):
            sides = essence(run.steps[n], run.sources[n], records, masker)
            found[n] = Digest(found[n].name, *(xxh3_64_intdigest(canonical(side)) if side else 0 for side in sides))
    return found
