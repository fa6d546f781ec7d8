"""Find a provider's response object in a span's output, for senders that keep the model and its counts only there."""

from typing import Any

from spanlane.normalize.content import Content
from spanlane.normalize.convention import Fields
from spanlane.normalize.messages import Json, pick
from spanlane.normalize.model import Facts
from spanlane.normalize.usage import read_usage
from spanlane.normalize.values import dumps, label, literal, pruned

_USAGE = ("usage", "usage_metadata", "usageMetadata", "token_usage", "tokenUsage")
_HOLDERS = ("response", "raw", "result", "output", "message", "replies", "meta", "metadata", "response_metadata")
_MAX_DEPTH = 4
_WHOLE_OBJECT = Fields(usage=("usage",))


def find_response(text: str | None) -> tuple[str | None, Json] | None:
    """The model and the object of counts. A conversation is no response, since it repeats earlier calls' counts."""
    if not text or ("usage" not in text and "Usage" not in text):
        return None
    return _search(literal(text), _MAX_DEPTH)


def read_response(content: Content, facts: Facts) -> None:
    """Fill in the counts and the model of a call whose own attributes gave no counts."""
    printed = content.field("usage")
    if found := (None, literal(printed)) if printed else find_response(content.field("output")):
        facts.model = facts.model or label(found[0])
        facts.usage = read_usage({"usage": dumps(pruned(found[1]))}, _WHOLE_OBJECT)


def _search(value: Any, depth: int) -> tuple[str | None, Json] | None:
    if type(value) is list and len(value) == 1:
        value = value[0]
    if type(value) is not dict or "messages" in value or not depth:
        return None
    if type(usage := pick(value, *_USAGE)) is dict:
        model = pick(value, "model", "model_name", "modelId", "model_version", "modelVersion")
        return (model if type(model) is str else None), usage
    return next(filter(None, (_search(value.get(key), depth - 1) for key in _HOLDERS)), None)
