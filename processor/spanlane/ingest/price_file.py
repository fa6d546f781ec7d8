"""Read a user's own prices: YAML or JSON, in dollars per million tokens."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from spanlane.common.settings import StartupError
from spanlane.normalize.usage import service_tier
from spanlane.runs.prices import OwnPrice
from spanlane.runs.prices.rates import MAIN_UNITS, OVERLAPS, READ, UNITS

_RATES = {unit.own: name for name, unit in UNITS.items()}
_FIELDS = ("model", "provider", "tier", "above", *sorted(_RATES))
_MAX_BYTES = 1 << 20
_SHAPE = "a list such as `- {model: my-model, input: 0.2, output: 0.6}`"


class _Loader(yaml.BaseLoader):
    """Every scalar stays text, so that a model named 1.10 keeps its name. A forgotten dash can't drop a price."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = Counter(str(key.value).strip().lower() for key, _ in node.value)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"the entry on line {node.start_mark.line + 1} has {repeated[0]!r} twice")
        return super().construct_mapping(node, deep)


def read_prices(path: Path) -> list[OwnPrice]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than 1 MiB")
        entries = yaml.load(path.read_bytes().replace(b"\t", b" "), _Loader)
        if not isinstance(entries, list):
            raise ValueError(f"it should hold {_SHAPE}")
        prices = [_price(number, entry) for number, entry in enumerate(entries, 1)]
        seen: dict[tuple[str, str | None, str | None, int], OwnPrice] = {}
        for price in prices:
            if seen.setdefault((price.model, price.provider, price.tier, price.above), price) != price:
                raise ValueError(f"{price.model!r} has two different prices")
        for price in prices:
            if (price.model, price.provider, price.tier, -1) not in seen:
                raise ValueError(f"{price.model!r} has a price above {price.above} tokens, and none for fewer")
    except OSError as error:
        raise StartupError(f"Cannot read the prices in {path}: {error.strerror}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise StartupError(f"Cannot read the prices in {path}: {error}") from None
    return prices


def _price(number: int, entry: Any) -> OwnPrice:
    if not isinstance(entry, dict) or not all(isinstance(value, str) for value in entry.values()):
        raise ValueError(f"entry {number} is not a price; the file should hold {_SHAPE}")
    fields = {key.strip().lower(): value.strip() for key, value in entry.items()}
    if unknown := sorted(fields.keys() - set(_FIELDS)):
        raise ValueError(f"entry {number} has {unknown[0]!r}; the fields are {', '.join(_FIELDS)}")
    fields = {key: value for key, value in fields.items() if value not in ("", "null", "~")}
    rates = {_RATES[name]: _rate(number, name, text) for name, text in fields.items() if name in _RATES}
    has_no_tokens = not any(name.endswith("_tokens") for name in rates) and not rates.keys().isdisjoint(MAIN_UNITS)
    required = ("model",) if has_no_tokens else ("model", "input", "output")
    if missing := [name for name in required if name not in fields]:
        raise ValueError(f"entry {number} has no {missing[0]}")
    for both, kind in OVERLAPS.items():
        if READ in rates and kind in rates:
            rates.setdefault(both, rates[READ])
        elif both in rates:
            needed = f"cached_input and {UNITS[kind].own}"
            raise ValueError(f"entry {number} has {UNITS[both].own}, so it needs {needed} too")
    above = fields.get("above")
    if above is not None and not above.isdecimal():
        raise ValueError(f"entry {number} has above: {above!r}; write a number of input tokens, such as 200000")
    provider, tier = fields.get("provider", "").lower() or None, service_tier(fields.get("tier"))
    return OwnPrice(fields["model"].lower(), provider, rates, tier, -1 if above is None else int(above))


def _rate(number: int, name: str, text: str) -> float:
    try:
        rate = float(text.removeprefix("$"))
    except ValueError:
        rate = math.nan
    if not 0 <= rate < 1e9:
        amount = "per million tokens" if _RATES[name].endswith("_tokens") else "as a plain number"
        raise ValueError(f"entry {number} has {name}: {text!r}; write dollars {amount}, such as 0.25")
    return rate
