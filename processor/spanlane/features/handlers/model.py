"""One app's rules, skips and known handlers. Pure: times are passed in, as seconds since 1970."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from msgspec import Struct
from xxhash import xxh3_128_hexdigest

T = TypeVar("T")


class Rule(Struct, frozen=True, tag=True):
    id: str
    mode: Literal["next", "on"]
    session: str | None
    until: float | None


class Skip(Struct, frozen=True, tag=True):
    handler: str
    session: str | None


class KnownHandler(Struct, frozen=True, tag=True):
    id: str
    plugin: str | None
    method: str | None
    category: str | None
    priority: int | None
    hook: str | None


class Presence(Struct, frozen=True, tag=True):
    """How many SDKs one server process has connected."""

    process: str
    streams: int
    until: float


Item = Rule | Skip | KnownHandler | Presence
Items = tuple[Item, ...]
"""Oldest first."""


class CaptureRule(Struct):
    """A rule as it is served."""

    id: str
    mode: str
    session: str | None
    seconds_left: float | None
    skips: list[str]


def key(item: Item) -> str:
    """What its row is replaced by. A hash, so that the row of a removed item names no session."""
    name = item.process if isinstance(item, Presence) else item if isinstance(item, Skip) else item.id
    return xxh3_128_hexdigest(repr((type(item).__name__, name)).encode())


def only(kind: type[T], items: Items) -> list[T]:
    return [item for item in items if isinstance(item, kind)]


def without(items: Items, unwanted: Iterable[Item]) -> Items:
    gone = set(unwanted)
    return tuple(item for item in items if item not in gone)


def reaches(rule: Rule, skip: Skip) -> bool:
    return rule.session is None or skip.session in (None, rule.session)


def end(items: Items, ended: list[Rule]) -> Items:
    """Without these rules, and without the skips that they were the last to apply."""
    items = without(items, ended)
    left = only(Rule, items)
    applied = (skip for skip in only(Skip, items) if any(reaches(rule, skip) for rule in ended))
    return without(items, (skip for skip in applied if not any(reaches(rule, skip) for rule in left)))


def as_of(items: Items, now: float) -> Items:
    items = without(items, (each for each in only(Presence, items) if each.until <= now))
    return end(items, [rule for rule in only(Rule, items) if rule.until is not None and rule.until <= now])


def served(items: Items, now: float, split: bool = False) -> list[CaptureRule]:
    """Rules for one session first. `split` repeats a rule for all sessions for each one that has skips of its own."""
    skips = only(Skip, items)
    particular = list(dict.fromkeys(skip.session for skip in skips if skip.session)) if split else []
    return [
        CaptureRule(
            rule.id,
            rule.mode,
            session,
            rule.until and round(rule.until - now, 3),
            sorted({skip.handler for skip in skips if skip.session in (None, session)}),
        )
        for rule in sorted(only(Rule, items), key=lambda rule: rule.session is None)
        for session in ([rule.session] if rule.session else [*particular, None])
    ]
