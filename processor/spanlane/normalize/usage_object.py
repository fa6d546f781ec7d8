"""The counts in a JSON object of usage, as a provider's API returns it or as Langfuse divides it into buckets."""

import re
from collections.abc import Iterator
from typing import Any

from spanlane.common.memo import Memo
from spanlane.normalize.values import count

Counts = dict[str, float]
"""By the names of a convention's fields."""

_MEANINGS = [
    (field, re.compile(pattern))
    for field, pattern in (
        ("input_tokens", r"^(input|(input|prompt)_?(tokens|token_?count))$"),
        ("answer_tokens", r"^candidates_?token_?count$"),
        ("output_tokens", r"^(output|(output|completion)_?tokens)$"),
        ("total_tokens", r"^total(_?tokens|_?token_?count)?$"),
        ("cache_write_1h_tokens", r"(ephemeral|creation|write)_1h"),
        ("cache_write_5m_tokens", r"(ephemeral|creation|write)_5m"),
        ("cache_audio_read_tokens", r"cache.*audio"),
        ("cache_image_read_tokens", r"cache.*image"),
        ("", r"cached?_?tokens_?details|cached_modality|uncached|no_?cache|cost"),
        ("cache_write", r"cache_?(creation|write)"),
        ("cache_read", r"cached|cache_?(read|hit)"),
        ("reasoning_tokens", r"reasoning|thoughts"),
        *[(f"input_{kind}_tokens", rf"^(input|prompt).*{kind}(_?tokens)?$") for kind in ("audio", "image", "video")],
        *[
            (f"output_{kind}_tokens", rf"^(output|completion|candidates).*{kind}(_?tokens)?$")
            for kind in ("audio", "image", "video")
        ],
        ("web_searches", r"web_search_requests"),
        ("audio_seconds", r"^(prompt_audio_)?seconds$"),
    )
]
"""The first that matches a count's path, in lower case, says what it is."""

_TIER = re.compile(r"^input(?:_token_details)?[._](flex|priority)$")
_MAX_DEPTH = 3
_MAX_AMOUNT = 1e9


def amount(value: Any) -> float | None:
    """Dollars or seconds, or None for anything that can't be an amount of them."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= _MAX_AMOUNT and type(value) is not bool else None


def _meaning(path: str) -> str:
    if tier := _TIER.match(path):
        return tier[1]
    return next((field for field, pattern in _MEANINGS if pattern.search(path[:100].lower())), "")


_meanings: Memo[str, str] = Memo(_meaning, len)


def read_object(usage: dict[str, Any]) -> tuple[Counts, str | None]:
    """Its counts, and the service tier that it names."""
    counts: Counts = {}
    for path, value in _leaves(usage, "", _MAX_DEPTH):
        if field := _meanings[path]:
            number = amount(value) if field == "audio_seconds" else count(value)
            if number is not None:
                counts[field] = max(number, counts.get(field, 0))
    if lifetimes := counts.pop("cache_write_5m_tokens", 0) + counts.get("cache_write_1h_tokens", 0):
        counts["cache_write"] = max(lifetimes, counts.get("cache_write", 0))
    if "input" in usage:
        _join_buckets(usage, counts)
    elif "input_tokens" in counts and "cache_read_input_tokens" in usage and "total_tokens" not in counts:
        # This is Anthropic's own object, passed on as it came.
        counts["uncached_input_tokens"] = counts.pop("input_tokens")
    if (billed := _charge(usage)) is not None:
        counts["billed_cost"] = billed
    # LangChain names the tier only in the key of a count.
    tier = next((name for name in ("flex", "priority") if name in counts), usage.get("service_tier"))
    tier = "fast" if usage.get("speed") == "fast" else tier
    return counts, tier if type(tier) is str else None


def _leaves(holder: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in holder.items():
        if type(value) is dict:
            if depth > 1:
                yield from _leaves(value, f"{prefix}{key}.", depth - 1)
        elif type(value) is list:
            # Gemini lists a count for each modality.
            for item in value:
                if type(item) is dict and type(modality := item.get("modality")) is str:
                    yield f"{prefix}{key}.{modality}", item.get("token_count", item.get("tokenCount"))
        else:
            yield prefix + key, value


def _join_buckets(usage: dict[str, Any], counts: Counts) -> None:
    """Langfuse's buckets don't overlap: `input` is what the `input_…` buckets leave, whatever they are called."""
    fresh, output, total = counts.get("input_tokens"), counts.get("output_tokens"), counts.get("total_tokens")
    if (fresh or 0) + (output or 0) == total:
        return
    # Newer SDKs list the priority tier's counts without taking them from their side.
    if fresh and "priority" in counts:
        usage = {key: value for key, value in usage.items() if "_priority" not in key}
        cached = reasoning = 0.0
    else:
        cached = counts.get("cache_read", 0) + counts.get("cache_write", 0)
        reasoning = counts.get("reasoning_tokens", 0)
    if output is not None:
        counts["output_tokens"] = output = output + max(_buckets(usage, "output"), reasoning)
    if fresh is not None:
        moved = max(_buckets(usage, "input"), cached)
        # The total is the better witness, because details that overlap are taken from `input` twice.
        trusts_total = moved and total is not None and total - (output or 0) >= fresh
        counts["input_tokens"] = (total or 0) - (output or 0) if trusts_total else fresh + moved


def _buckets(usage: dict[str, Any], side: str) -> int:
    names = [key for key in usage if key.startswith(f"{side}_") and key != f"{side}_tokens"]
    return sum(count(usage[name]) or 0 for name in names)


def _charge(usage: dict[str, Any]) -> float | None:
    """OpenRouter returns what it charged, beside `is_byok`. Anyone else's `cost` may be an estimate."""
    charged = amount(usage.get("cost")) if "is_byok" in usage else None
    if charged is None or not usage["is_byok"]:
        return charged
    # With the user's own key, the charge is only a fee, and the provider bills the rest.
    details = usage.get("cost_details")
    upstream = amount(details.get("upstream_inference_cost")) if type(details) is dict else None
    return None if upstream is None else charged + upstream
