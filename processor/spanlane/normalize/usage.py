"""A span's usage, on one footing whoever sent it: input includes the cache, and output includes reasoning."""

import re
from collections.abc import Callable, Mapping

from spanlane.normalize.convention import Fields
from spanlane.normalize.model import Usage
from spanlane.normalize.usage_object import Counts, amount, read_object
from spanlane.normalize.values import count, first, loads_object

_INPUTS = ("input_tokens", "uncached_input_tokens", "running_input_tokens")
_OUTPUTS = ("output_tokens", "answer_tokens")
_OTHER_MEASURES = ("audio_seconds", "input_characters", "billed_cost")
MEASURES = (*_INPUTS, *_OUTPUTS, *_OTHER_MEASURES)
"""A span has usage if it has one of these fields."""

_TELLING_ZEROS = ("cache_audio_read_tokens", "cache_image_read_tokens", "output_audio_tokens", "output_image_tokens")
"""Some prices can't be worked out without these counts, so a zero is kept."""
_UNITS = (
    *_TELLING_ZEROS,
    *("input_audio_tokens", "input_image_tokens", "input_video_tokens", "output_video_tokens"),
    *("cache_write_1h_tokens", "audio_seconds", "input_characters", "web_searches"),
)
_ANY_MEASURE, _ANY_UNIT = frozenset(MEASURES), frozenset(_UNITS)
_FIELDS = dict.fromkeys((*MEASURES, *_UNITS, "cache_read", "cache_write", "reasoning_tokens", "total_tokens"))
_PLAIN = frozenset(("input_tokens", "output_tokens", "total_tokens", "cache_read", "reasoning_tokens"))
_FRACTIONS = ("audio_seconds", "billed_cost")

_STANDARD_TIERS = frozenset(
    ("", "default", "auto", "standard", "standard_only", "on_demand", "unspecified", "none", "null")
)
_THINKS_APART = re.compile("gemini|grok", re.IGNORECASE)
"""The APIs of these models count thinking in the total, and not in the output."""


CountKeys = list[tuple[str, str, Callable[[str], float | None]]]


def count_keys(fields: Fields) -> CountKeys:
    """Each key that holds a count, best first, with its field and the way to read it."""
    return [(key, name, amount if name in _FRACTIONS else count) for name in _FIELDS for key in getattr(fields, name)]


def service_tier(text: str | None) -> str | None:
    """None stands for the standard tier."""
    tier = (text or "").strip(' "').lower().removeprefix("service_tier_")[:32]
    return None if tier in _STANDARD_TIERS else tier


def read_usage(attributes: Mapping[str, str], fields: Fields, keys: CountKeys | None = None) -> Usage | None:
    """Several spellings on one span are one number. `keys` saves working them out again for each span."""
    counts: Counts = {}
    for key, name, read_number in count_keys(fields) if keys is None else keys:
        if name not in counts and (number := read_number(attributes[key])) is not None:
            counts[name] = number
    tier = None
    if fields.service_tier:
        tier = service_tier(first(attributes, fields.service_tier))
    if fields.usage:
        counts, tier = _with_object(counts, tier, first(attributes, fields.usage))
    if _ANY_MEASURE.isdisjoint(counts):
        return None
    if _are_plain(counts):
        return Usage(
            int(counts["input_tokens"]), int(counts["output_tokens"]), _whole(counts.get("cache_read")), tier=tier
        )
    sent, received = _whole_counts(counts, attributes, fields)
    units = [
        (name, number) for name, number in counts.items() if name in _ANY_UNIT and (number or name in _TELLING_ZEROS)
    ]
    if reasoning := counts.get("reasoning_tokens"):
        units.append(("output_reasoning_tokens", reasoning))
    read, written = _whole(counts.get("cache_read")), _whole(counts.get("cache_write"))
    billed, is_running = counts.get("billed_cost"), "running_input_tokens" in counts
    return Usage(_whole(sent), _whole(received), read, written, tuple(units), tier, billed, is_running)


def _are_plain(counts: Counts) -> bool:
    """Most calls report only an input and an output that agree with the other counts, so nothing needs adjusting."""
    sent, received = counts.get("input_tokens"), counts.get("output_tokens")
    if sent is None or received is None or not _PLAIN.issuperset(counts) or counts.get("reasoning_tokens"):
        return False
    return counts.get("cache_read", 0) <= sent and counts.get("total_tokens", 0) <= sent + received


def _whole(number: float | None) -> int | None:
    return None if number is None else int(number)


def _with_object(counts: Counts, tier: str | None, text: str | None) -> tuple[Counts, str | None]:
    """Attributes come first. An object adds details to them only if it agrees with them on the input."""
    more, its_tier = read_object(loads_object(text))
    if counts.keys().isdisjoint(_INPUTS + _OUTPUTS) or counts.get("input_tokens", -1) == more.get("input_tokens"):
        counts = more | counts
    return counts, tier or service_tier(its_tier)


def _whole_counts(counts: Counts, attributes: Mapping[str, str], fields: Fields) -> tuple[float | None, float | None]:
    """The input with its cache and the output with its reasoning, by what the convention or the numbers say."""
    sent = counts.get("uncached_input_tokens", counts.get("input_tokens", counts.get("running_input_tokens")))
    received = counts.get("answer_tokens", counts.get("output_tokens"))
    cached, reasoning = counts.get("cache_read", 0) + counts.get("cache_write", 0), counts.get("reasoning_tokens", 0)
    unexplained = counts.get("total_tokens", 0) - (sent or 0) - (received or 0)
    if sent is not None and cached:
        is_only_in_total = unexplained in (cached, cached + reasoning) and unexplained != reasoning
        if "uncached_input_tokens" in counts or cached > sent or is_only_in_total:
            sent, unexplained = sent + cached, unexplained - cached
    if received is None:
        return sent, None
    if "reasoning_tokens" in counts:
        if "answer_tokens" in counts or reasoning > received or unexplained >= reasoning:
            received += reasoning
    elif sent is not None and unexplained > 0:
        model = first(attributes, fields.model + fields.requested_model)
        received += unexplained if _THINKS_APART.search(model or "") else 0
    return sent, received
