"""Values as people read them. An unknown value is a dash, never a zero."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from rich.text import Text

from spanlane.cli.terminal import line

UNKNOWN = "-"
STATUS_STYLES = {"ok": "green", "error": "bold red", "paused": "yellow", "running": "cyan", "incomplete": "magenta"}


def status(name: str) -> Text:
    return line(name, STATUS_STYLES.get(name, ""))


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{ms:.1f}ms" if ms < 9.95 else f"{ms:.0f}ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tokens(sent: int | None, received: int | None, cached: int | None = None) -> str:
    if sent is None and received is None:
        return UNKNOWN
    return f"{count(sent)}→{count(received)}" + (f" ({count(cached)} cached)" if cached else "")


def cost(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if 0 < usd < 0.00005:
        return "<$0.0001"
    return f"${usd:.4f}" if usd < 1 else f"${usd:,.2f}"


_COST_SOURCES = {
    "billed": "billed",
    "estimated": "estimated",
    "price_file": "at your prices",
    "replayed": "replayed",
    "mixed": "from mixed sources",
    "unknown": "no price",
}


def step_cost(step: Mapping[str, Any]) -> str:
    source = _COST_SOURCES.get(step.get("cost_source", ""))
    return f"{cost(step['cost_usd'])} {source}" if source else cost(step["cost_usd"])


def total_cost(total: Mapping[str, Any], explained: bool = False) -> str:
    """A plus marks a total that leaves out calls with no price. `explained` adds how many, and its source."""
    usd, unpriced = total["cost_usd"], total["unpriced_calls"]
    text = f"{cost(usd)}+" if unpriced and usd is not None else cost(usd)
    if explained and usd is not None and (source := _COST_SOURCES.get(total.get("cost_source", ""))):
        text = f"{text} {source}"
    return f"{text} ({counted(unpriced, 'call')} with no price)" if unpriced and explained else text


def moment(timestamp: str, brief: bool = False) -> str:
    """In local time. The brief form leaves out what today has in common with it."""
    when, now = datetime.fromisoformat(timestamp).astimezone(), datetime.now()
    if not brief:
        return f"{when:%Y-%m-%d %H:%M:%S %Z}"
    if when.date() == now.date():
        return f"{when:%H:%M:%S}"
    return f"{when:%b %d %H:%M}" if when.year == now.year else f"{when:%Y-%m-%d}"


def id_length(ids: Iterable[str]) -> int:
    """How much of these ids to print so that they still differ."""
    distinct = set(ids)
    return next((size for size in (8, 12, 16, 24) if len({id_[:size] for id_ in distinct}) == len(distinct)), 32)
