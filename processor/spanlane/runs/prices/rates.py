"""The units that a model call is charged in, and the arithmetic of one price."""

from collections.abc import Mapping
from typing import NamedTuple

from spanlane.normalize.model import Usage


class Unit(NamedTuple):
    bundled: str
    """Its rate's name in genai-prices."""
    own: str
    """Its rate's name in a user's price file."""
    within: tuple[str, ...] = ()
    """The units whose counts include this one's. With no rate of its own, it is charged as one of them."""
    per: int = 10**6


INPUT, OUTPUT, READ, WRITE = "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"

UNITS = {
    "cache_audio_read_tokens": Unit("cache_audio_read_mtok", "cached_audio_input", (INPUT, READ, "input_audio_tokens")),
    "cache_image_read_tokens": Unit("cache_image_read_mtok", "cached_image_input", (INPUT, READ, "input_image_tokens")),
    "cache_write_1h_tokens": Unit("cache_write_1h_mtok", "cache_write_1h", (INPUT, WRITE)),
    "input_audio_tokens": Unit("input_audio_mtok", "audio_input", (INPUT,)),
    "input_image_tokens": Unit("input_image_mtok", "image_input", (INPUT,)),
    "input_video_tokens": Unit("input_video_mtok", "video_input", (INPUT,)),
    READ: Unit("cache_read_mtok", "cached_input", (INPUT,)),
    WRITE: Unit("cache_write_mtok", "cache_write", (INPUT,)),
    INPUT: Unit("input_mtok", "input"),
    "output_audio_tokens": Unit("output_audio_mtok", "audio_output", (OUTPUT,)),
    "output_image_tokens": Unit("output_image_mtok", "image_output", (OUTPUT,)),
    "output_video_tokens": Unit("output_video_mtok", "video_output", (OUTPUT,)),
    "output_reasoning_tokens": Unit("output_reasoning_mtok", "reasoning", (OUTPUT,)),
    OUTPUT: Unit("output_mtok", "output"),
    "audio_seconds": Unit("audio_hours", "audio_hour", per=3600),
    "input_characters": Unit("input_mchars", "characters"),
    "web_searches": Unit("web_searches_kcount", "web_searches", per=1000),
    "requests": Unit("requests_kcount", "requests", per=1000),
}
"""The units go by their names in genai-prices. Each comes before those that it is within."""

OVERLAPS = {"cache_audio_read_tokens": "input_audio_tokens", "cache_image_read_tokens": "input_image_tokens"}
"""The tokens that are both read from the cache and of another kind."""

MAIN_UNITS = (INPUT, OUTPUT, "audio_seconds", "input_characters", "requests")
"""A price has a rate for at least one of these."""

_MEDIA_OUTPUT = ("output_audio_tokens", "output_image_tokens", "output_video_tokens")


class Rates:
    def __init__(self, rates: Mapping[str, float]) -> None:
        """`rates` are dollars for each unit's `per`."""
        self._rates = [(name, rates[name] / unit.per, unit.within) for name, unit in UNITS.items() if name in rates]
        self._main = [name for name in MAIN_UNITS if name in rates]
        self._overlaps = [(both, kind) for both, kind in OVERLAPS.items() if both in rates]
        self._makes_media = any(rates[name] != rates.get(OUTPUT) for name in _MEDIA_OUTPUT if name in rates)
        self._plain: tuple[float, float] | None = None
        """These two rates are all that most calls need, which have only input and output tokens."""
        if INPUT in rates and OUTPUT in rates and "requests" not in rates and not self._makes_media:
            self._plain = rates[INPUT] / UNITS[INPUT].per, rates[OUTPUT] / UNITS[OUTPUT].per

    def cost(self, usage: Usage) -> float | None:
        """Return dollars, or None if the counts contradict each other, or lack one that the price depends on."""
        if self._plain and usage.input and not (usage.units or usage.cache_read or usage.cache_write):
            per_input, per_output = self._plain
            return round(usage.input * per_input + (usage.output or 0) * per_output, 12)
        counts: dict[str, float] = {READ: usage.cache_read or 0, WRITE: usage.cache_write or 0, "requests": 1}
        if usage.input is not None or usage.output is not None:
            counts[INPUT], counts[OUTPUT] = usage.input or 0, usage.output or 0
        counts.update(usage.units)
        if counts.keys().isdisjoint(self._main):
            return None
        if self._makes_media and usage.output and counts.keys().isdisjoint(_MEDIA_OUTPUT):
            return None
        for both, kind in self._overlaps:
            if counts[READ] and counts.get(kind) and both not in counts:
                return None
        dollars = 0.0
        for name, rate, within in self._rates:
            if count := counts.get(name):
                if count < 0:
                    return None
                dollars += count * rate
                for wider in within:
                    counts[wider] = counts.get(wider, 0) - count
        return round(dollars, 12)
