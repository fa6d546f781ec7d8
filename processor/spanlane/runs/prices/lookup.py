"""The cost of a model call: what was billed, else a user's own price, else the one bundled with genai-prices."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from spanlane.common.memo import Memo
from spanlane.normalize.model import Facts, Usage
from spanlane.runs.model import BILLED, ESTIMATED, MIXED, PRICE_FILE, UNKNOWN_COST, Instant
from spanlane.runs.prices.rates import MAIN_UNITS, UNITS, Rates

_MINUTE = 60 * 10**9
_CLOUDS = ("aws", "azure", "gcp", "google")
_TIER_CONDITIONS = ("service_tier", "processing", "speed")

_LOCAL_SERVER = re.compile(r"ollama|vllm|sglang|llama.?cpp|llamafile|lm.?studio|local.?ai|gpt4all|jlama|\bmlx\b")
_LOCAL_MODEL = re.compile(r":(latest|e?[\d.x]+[bm])\b|\bgguf\b")
"""An Ollama tag or a file of weights, which shows even when an OpenAI client made the call."""

_Names = tuple[str | None, str | None, str | None, str | None]
"""The model that answered, the one asked for, the provider and the service tier."""


@dataclass(frozen=True)
class OwnPrice:
    model: str
    provider: str | None
    rates: Mapping[str, float]
    """The rates go by the names in `UNITS`."""
    tier: str | None = None
    above: int = -1
    """It is for a whole request whose input is above this many tokens."""


@dataclass(frozen=True)
class _Price:
    source: str
    sizes: Sequence[tuple[int, Rates]] = ()
    """The rates of a whole request whose input is above a size, largest first."""
    least_seconds: int = 0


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


def total_source(sources: Iterable[str | None]) -> str | None:
    """Where a sum of costs comes from. Unknown costs are no part of a sum."""
    found = set(sources)
    known = found - {None, UNKNOWN_COST}
    if known:
        return known.pop() if len(known) == 1 else MIXED
    return UNKNOWN_COST if UNKNOWN_COST in found else None


class Prices:
    def __init__(self, own: Sequence[OwnPrice] = ()) -> None:
        sizes: defaultdict[tuple[str, str | None, str | None], list[tuple[int, Rates]]] = defaultdict(list)
        for price in sorted(own, key=lambda price: -price.above):
            key = price.model, price.provider and _plain(price.provider), price.tier
            sizes[key].append((price.above, Rates(price.rates)))
        self._own = {key: _Price(PRICE_FILE, rates) for key, rates in sizes.items()}
        self._models: Memo[_Names, Any] = Memo(self._find, lambda _: 256)
        self._prices: Memo[tuple[_Names, int], _Price] = Memo(self._at, lambda _: 1024, 4 << 20)

    def cost(self, facts: Facts, usage: Usage, time: int) -> tuple[float | None, str | None]:
        """Dollars, and where the figure comes from. A call that used nothing has no unknown cost."""
        if usage.billed is not None:
            return usage.billed, BILLED
        price = self._prices[(facts.model, facts.requested_model, facts.provider, usage.tier), time // _MINUTE]
        if price.least_seconds and 0 < dict(usage.units).get("audio_seconds", 0) < price.least_seconds:
            usage = replace(usage, units=(*usage.units, ("audio_seconds", price.least_seconds)))
        for above, rates in price.sizes:
            if (usage.input or 0) > above:
                if (dollars := rates.cost(usage)) is not None:
                    return dollars, price.source
                break
        used = usage.input or usage.output or any(count for _, count in usage.units)
        return None, UNKNOWN_COST if used else None

    def _find(self, names: _Names) -> Any:
        """A `_Price` that never changes, or the bundled provider and model."""
        provider, tier = names[2] and names[2].lower(), names[3]
        full = [name.lower() for name in names[:2] if name]
        models = list(dict.fromkeys(full + [name.rpartition("/")[2] for name in full]))
        for model in models:
            for owner in (*_families(provider), None):
                if own := self._own.get((model, owner, tier)):
                    return own
        servers = [provider or "", *[name.rpartition("/")[0] for name in full]]
        if any(map(_LOCAL_SERVER.search, servers)) or any(map(_LOCAL_MODEL.search, full)):
            return _Price(UNKNOWN_COST)
        if any(name.endswith(":free") for name in full):
            return _Price(ESTIMATED, [(-1, Rates({"requests": 0}))])
        for provider_id in dict.fromkeys((provider, provider and provider.partition(".")[0], None)):
            for model in models:
                try:
                    return load_bundled().find_provider_model(model, None, provider_id, None)
                except LookupError:
                    continue
        return _Price(UNKNOWN_COST)

    def _at(self, key: tuple[_Names, int]) -> _Price:
        names, minute = key
        found = self._models[names]
        if isinstance(found, _Price):
            return found
        provider, model = found
        price = _bundled_price(provider, model, names[3], Instant(minute * _MINUTE).moment())
        rates = {name: rate for name, unit in UNITS.items() if (rate := price.get(unit.bundled)) is not None}
        if rates.keys().isdisjoint(MAIN_UNITS):
            return _Price(UNKNOWN_COST)
        starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
        sizes = [
            (above, Rates({name: _rate(rate, above) for name, rate in rates.items()}))
            for above in sorted(starts | {-1}, reverse=True)
        ]
        # Groq charges for ten seconds at least, which genai-prices has in its code and not in its data.
        return _Price(ESTIMATED, sizes, 10 if provider.id == "groq" and model.id.startswith("whisper-large") else 0)


def _bundled_price(provider: Any, model: Any, tier: str | None, moment: datetime) -> dict[str, Any]:
    """The price is empty for a tier with no rates of its own, where genai-prices would give the standard ones."""
    if tier is None:
        return dict(vars(model.get_prices(moment)))
    # A cloud that resells a model borrows its maker's standard price, and not the tiers.
    if any(model is own for own in provider.models):
        for variant in model.price_variants or ():
            is_active = variant.constraint is None or variant.constraint.active(moment)
            if is_active and any(variant.when == {condition: tier} for condition in _TIER_CONDITIONS):
                return dict(vars(model.get_prices(moment, variant.when)))
    return {}


def _rate(unit: Any, above: int) -> float:
    if not hasattr(unit, "tiers"):
        return float(unit or 0)
    return float(next((tier.price for tier in reversed(unit.tiers) if tier.start <= above), unit.base))
