"""A span's token counts. Several spellings on one span are one number."""

from collections.abc import Mapping
from typing import Any

from spanlane.normalize.convention import Fields, Keys
from spanlane.normalize.model import Usage
from spanlane.normalize.values import count, first, loads_object

_INPUT = ("input_tokens", "prompt_tokens", "input", "inputTokens", "promptTokens", "prompt_token_count")
_OUTPUT = ("output_tokens", "completion_tokens", "output", "outputTokens", "completionTokens")
_READ = ("cache_read_input_tokens", "cached_tokens", "cache_read", "cache_read_tokens", "cached_input_tokens")
_WRITE = ("cache_creation_input_tokens", "cache_write_tokens", "cache_creation")
_DETAILS = ("input_tokens_details", "prompt_tokens_details", "input_token_details")


def read_usage(attributes: Mapping[str, str], fields: Fields) -> Usage | None:
    read, written = _stated(attributes, fields.cache_read), _stated(attributes, fields.cache_write)
    fresh, output = _stated(attributes, fields.input_tokens), _stated(attributes, fields.output_tokens)
    if fresh is None and output is None:
        fresh, output, read, written = _from_object(loads_object(first(attributes, fields.usage)))
        if fresh is None and output is None:
            return None
    cached = (read or 0) + (written or 0)
    # More cached than input can only mean that the sender left the cached tokens out, as Anthropic's API does.
    return Usage(fresh + cached if fresh is not None and cached > fresh else fresh, output, read, written)


def _stated(attributes: Mapping[str, str], keys: Keys) -> int | None:
    for key in keys:
        if (number := count(attributes[key])) is not None:
            return number
    return None


def _first(holder: Mapping[str, Any], keys: Keys) -> int | None:
    for key in keys:
        if key in holder and (number := count(holder[key])) is not None:
            return number
    return None


def _from_object(usage: dict[str, Any]) -> tuple[int | None, int | None, int | None, int | None]:
    details = next((usage[key] for key in _DETAILS if type(usage.get(key)) is dict), usage)
    total, output = _first(usage, _INPUT), _first(usage, _OUTPUT)
    read, written = _first(details, _READ), _first(details, _WRITE)
    if "input" in usage:
        # Langfuse's buckets don't overlap: `input` is what the other `input_…` buckets leave.
        read = _first(usage, ("input_cache_read", "input_cached_tokens", *_READ))
        written = _first(usage, ("input_cache_creation", *_WRITE))
        whole = (total or 0) + (output or 0) == count(usage.get("total"))
        if total is not None and not whole:
            total += (read or 0) + (written or 0)
        if output is not None and not whole:
            output += _first(usage, ("output_reasoning", "output_reasoning_tokens")) or 0
    elif total is not None and "cache_read_input_tokens" in usage and "total_tokens" not in usage:
        total += (read or 0) + (written or 0)  # Anthropic's own object, passed on as it came
    return total, output, read, written
