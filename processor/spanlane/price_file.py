"""Read a user's own prices: YAML or JSON, in dollars per million tokens."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from spanlane.runs.prices import OwnPrice
from spanlane.settings import StartupError

_RATES = ("input", "output", "cached_input", "cache_write")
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
        seen: dict[tuple[str, str | None], OwnPrice] = {}
        for price in prices:
            if seen.setdefault((price.model, price.provider), price) != price:
                raise ValueError(f"{price.model!r} has two different prices")
    except OSError as error:
        raise StartupError(f"Cannot read the prices in {path}: {error.strerror}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise StartupError(f"Cannot read the prices in {path}: {error}") from None
    return prices


def _price(number: int, entry: Any) -> OwnPrice:
    if not isinstance(entry, dict) or not all(isinstance(value, str) for value in entry.values()):
        raise ValueError(f"entry {number} is not a price; the file should hold {_SHAPE}")
    fields = {key.strip().lower(): value.strip() for key, value in entry.items()}
    if unknown := sorted(fields.keys() - {"model", "provider", *_RATES}):
        raise ValueError(f"entry {number} has {unknown[0]!r}; the fields are model, provider, {', '.join(_RATES)}")
    fields = {key: value for key, value in fields.items() if value not in ("", "null", "~")}
    if missing := [name for name in ("model", "input", "output") if name not in fields]:
        raise ValueError(f"entry {number} has no {missing[0]}")
    rates = {name: _rate(number, name, fields.get(name, fields["input"])) for name in _RATES}
    return OwnPrice(fields["model"].lower(), fields.get("provider", "").lower() or None, **rates)


def _rate(number: int, name: str, text: str) -> float:
    try:
        rate = float(text.removeprefix("$"))
    except ValueError:
        rate = math.nan
    if not 0 <= rate < 1e9:
        raise ValueError(f"entry {number} has {name}: {text!r}; write dollars per million tokens, such as 0.25")
    return rate
