"""The cost of a model call: a user's own price, else the one bundled with genai-prices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spanlane.memo import Memo
from spanlane.normalize.model import Facts, Usage
from spanlane.runs.model import Instant

_MINUTE = 60 * 10**9
_CLOUDS = ("aws", "azure", "gcp", "google")

_Rates = tuple[float, float, float, float, float]
"""Dollars per million input, output, cache-read and cache-write tokens, and per request."""

_Tiers = list[tuple[int, _Rates]]
"""The rates of a whole request whose input is above a size, largest first."""

_Names = tuple[str | None, str | None, str | None]


@dataclass(frozen=True)
class OwnPrice:
    model: str
    provider: str | None
    input: float
    output: float
    cached_input: float
    cache_write: float


def load_bundled() -> Any:
    """The first call takes a good part of a second, which start-up can't spare."""
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def _plain(provider: str) -> str:
    """Senders join a provider's words with dots, dashes or underscores, and older conventions call Azure `az`."""
    return re.sub(r"^az(?=\.|$)", "azure", re.sub(r"[\W_]+", ".", provider))


def _families(provider: str | None) -> list[str]:
    """The names that an own price may give this provider, the closest first.

    `azure.ai.openai` is matched by `azure-openai` and `azure`, and `aws.bedrock` by `bedrock` and `aws`. It is not
    matched by `openai`, whose prices are not Azure's.
    """
    words = _plain(provider).split(".")[:8] if provider else []
    names = [".".join(words[:end]) for end in range(len(words), 0, -1)]
    if len(words) > 1 and words[0] in _CLOUDS:
        rest = [word for word in words[1:] if word != "ai"]
        names.insert(1, ".".join([words[0], *rest]))
        if words[0] != "azure":
            names[2:2] = [".".join(words[1:end]) for end in range(len(words), 1, -1)]
    return names


class Prices:
    def __init__(self, own: Sequence[OwnPrice] = ()) -> None:
        self._own = {(price.model, price.provider and _plain(price.provider)): price for price in own}
        self._models: Memo[_Names, Any] = Memo(self._find, lambda _: 256)
        self._tiers: Memo[tuple[_Names, int], _Tiers] = Memo(self._at, lambda _: 256, 4 << 20)

    def cost(self, facts: Facts, usage: Usage, time: int) -> float | None:
        if usage.input is None and usage.output is None:
            return None
        total, read, written = usage.input or 0, usage.cache_read or 0, usage.cache_write or 0
        for above, rates in self._tiers[(facts.model, facts.requested_model, facts.provider), time // _MINUTE]:
            if total > above:
                fresh = max(0, total - read - written)
                tokens = fresh * rates[0] + (usage.output or 0) * rates[1] + read * rates[2] + written * rates[3]
                return round(tokens / 1e6 + rates[4], 12)
        return None

    def _find(self, names: _Names) -> Any:
        provider = names[2] and names[2].lower()
        full = [name.lower() for name in names[:2] if name]
        models = list(dict.fromkeys(full + [name.rpartition("/")[2] for name in full]))
        for model in models:
            for owner in (*_families(provider), None):
                if own := self._own.get((model, owner)):
                    return own
        for provider_id in dict.fromkeys((provider, provider and provider.partition(".")[0], None)):
            for model in models:
                try:
                    return load_bundled().find_provider_model(model, None, provider_id, None)[1]
                except LookupError:
                    continue
        return None

    def _at(self, key: tuple[_Names, int]) -> _Tiers:
        model = self._models[key[0]]
        if model is None:
            return []
        if isinstance(model, OwnPrice):
            return [(-1, (model.input, model.output, model.cached_input, model.cache_write, 0.0))]
        price = model.get_prices(Instant(key[1] * _MINUTE).moment())
        units = [price.input_mtok, price.output_mtok]
        units += [
            price.input_mtok if unit is None else unit for unit in (price.cache_read_mtok, price.cache_write_mtok)
        ]
        starts = {tier.start for unit in units for tier in getattr(unit, "tiers", ())}
        per_request = float(price.requests_kcount or 0) / 1000
        tiers: _Tiers = []
        for above in sorted(starts | {-1}, reverse=True):
            fresh, output, read, written = (_rate(unit, above) for unit in units)
            tiers.append((above, (fresh, output, read, written, per_request)))
        return tiers


def _rate(unit: Any, above: int) -> float:
    if not hasattr(unit, "tiers"):
        return float(unit or 0)
    return float(next((tier.price for tier in reversed(unit.tiers) if tier.start <= above), unit.base))
