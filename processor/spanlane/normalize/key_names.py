"""Recognise, by their last words, the keys that no convention claims: `acme.llm.promptTokens` is a count of input."""

import re
from collections import defaultdict
from collections.abc import Iterable

from spanlane.common.memo import Memo
from spanlane.normalize.model import AGENT, LLM, TOOL

_words = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+").findall
_NAME_LIMIT = 200


def words(name: str) -> str:
    """A name's words in lower case, with one space between them."""
    return " ".join(_words(name[-_NAME_LIMIT:])).lower()


_numbers = re.compile("[0-9]+").sub
_spelled: Memo[str, str] = Memo(lambda key: _numbers("0", words(key)), len)
"""All numbers are alike here, so the many keys of a numbered list have only a few spellings."""

_COUNT = "(tokens|token count|usage)"
_ENDINGS = {
    "cache_read": r"(cache read|cached)( input)?( content)? tokens?( count)?",
    "cache_write": r"cache (write|creation)( input)? tokens?( count)?",
    "input_tokens": rf"(input|prompt) tokens?( count)?|{_COUNT} (in|input|prompt)",
    "output_tokens": rf"(output|completion|candidates) tokens?( count)?|{_COUNT} (out|output|completion)",
    "usage": r"usage( metadata| details| object)?",
    "model": r"(?<!device )(?<!cpu )model( name| id)?",
    "provider": r"(llm|model|ai) (provider|vendor)( name)?",
    "response_id": r"(response|completion) id",
    "call_id": r"(tool|function) (call|use) id",
    "tool": r"tool( call| definition)? name|^tool",
    "transfer_from": r"hand ?off (from|source)( agent)?( name)?",
    "transfer_to": r"hand ?off (to|target)( agent)?( name)?",
    "own_name": r"(?<!user )agent (name|label)|^agent",
    "session": r"(conversation|session|metadata thread|agents? group) id|agent(ic)? session",
    "arguments": r"(tool|tool call|function call) (arguments|args)",
    "input_messages": r"(?<!output )(?<!response )messages",
    "output_messages": r"(output|response) messages|choices",
    "input": r"(?<!system )(inputs?|prompt|arguments|question)( text| value| data)?|request body",
    "output": r"(outputs?|completion|response|result|answer|reply)( text| value| data| body| content)?",
}
"""The first field whose ending fits a key takes it."""
_MATCHERS = [(field, re.compile(rf"\b(?:{ending})$").search) for field, ending in _ENDINGS.items()]
_is_no_value = re.compile(
    r"\b(\d+|max|min|limit|num|is|has|per|cost|price|estimated|remaining|reasoning|audio|image|cpu|memory|http|db)\b"
).search
"""Such a key holds a setting, a part of a count, an item of a list, or something that is not about AI."""

_SIGNS = (
    (TOOL, re.compile(r"\btool (call |use |definition )?(name|id|input|output|args|arguments|result)$").search),
    (LLM, re.compile(r"\b(llm|(input|output|prompt|completion) tokens?|token (usage|count))\b").search),
    (AGENT, re.compile(r"(?<!user )(?<!telemetry )\bagent (name|label|role|input|output|tools|instructions)$").search),
)
_VAGUE = ("input", "output", "own_name")
_is_plainly_content = re.compile(r"\b(prompt|completion|(llm|model|tool) (input|output))$").search
_is_about_ai = re.compile(r"\b(ai|genai|openai|anthropic|agentic|langchain|langgraph)\b").search
_is_kind = re.compile(
    r"\b(span|observation|step|run|ai|operation|op) (type|kind)$|\b(subtype|span ?type)$|\bspan op$"
).search
_is_metadata = re.compile(r"(?!.*\b(usage|response|provider|tool|document)\b).*\bmetadata$").match
_is_failure = re.compile(r"\b(tool|llm|agent) (is )?(error|failed)$").search
_is_speech = re.compile(r"\b(tts|stt|asr|speech|transcri\w+|voice)\b").search


class KeyNames:
    """What a span's keys suggest. Names and counts are taken only from a span that shows some sign of AI work."""

    __slots__ = ("about_ai", "failure_keys", "fields", "kind_keys", "looks_like", "metadata_objects", "speech")

    def __init__(self, keys: Iterable[str], claimed: set[str], has_convention: bool) -> None:
        spelled = {key: _spelled[key] for key in keys}
        texts = set(spelled.values())
        no_values, kinds, failures = (set(filter(fits, texts)) for fits in (_is_no_value, _is_kind, _is_failure))
        fields: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        for key, text in spelled.items():
            if key in claimed or text in no_values:
                continue
            field = next((field for field, fits in _MATCHERS if fits(text)), None)
            # Beside a convention's keys, a vague word such as `result` is more likely to hold something else.
            if field and not (has_convention and field in _VAGUE and not _is_plainly_content(text)):
                fields[field] += (key,)
        self.looks_like = next((kind for kind, fits in _SIGNS if any(map(fits, texts))), None)
        has_prompt = any(text.endswith(("prompt", "messages", "completion")) for text in texts)
        if not self.looks_like and "model" in fields and has_prompt:
            self.looks_like = LLM
        self.about_ai = bool(self.looks_like) or any(map(_is_about_ai, texts))
        self.kind_keys = [key for key, text in spelled.items() if text in kinds]
        self.fields = dict(fields) if self.about_ai else {}
        if not self.about_ai and (self.kind_keys or {"input", "output"} <= fields.keys()):
            # Only the value of its kind or of its output can tell whether this is AI work.
            self.fields = {field: fields[field] for field in ("input", "output", "model", "usage") if field in fields}
        self.metadata_objects = [
            key for key, text in spelled.items() if self.about_ai and text not in no_values and _is_metadata(text)
        ]
        self.failure_keys = [key for key, text in spelled.items() if text in failures]
        self.speech = any(map(_is_speech, texts))


_COUNTS = ("input_tokens", "output_tokens", "usage", "cache_read", "cache_write")
_INPUTS = ("input", "input_messages", "arguments")
_OUTPUTS = ("output", "output_messages", "result")
_RIVALS = {
    **dict.fromkeys(_COUNTS, _COUNTS),
    **dict.fromkeys(_INPUTS, _INPUTS),
    **dict.fromkeys(_OUTPUTS, _OUTPUTS),
    "model": ("model", "requested_model"),
    "own_name": ("own_name", "agent", "tool"),
}


def gaps_filled(stated: dict[str, tuple[str, ...]], names: KeyNames) -> dict[str, tuple[str, ...]]:
    """The recognised keys of those facts for which no convention has a key on the span."""
    return {
        field: keys for field, keys in names.fields.items() if not any(map(stated.get, _RIVALS.get(field, (field,))))
    }
