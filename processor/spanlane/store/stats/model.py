"""What the aggregates answer."""

from msgspec import Struct

from spanlane.runs.model import Instant


class Figures(Struct, kw_only=True):
    runs: int = 0
    failed: int = 0
    users: int = 0
    cost_usd: float | None = None
    unpriced_calls: int = 0
    tokens: int | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None
    scores: dict[str, float] = {}
    """The mean of each score that has numbers, by its name."""
    first_seen: Instant | None = None
    last_seen: Instant | None = None


class Group(Figures, kw_only=True):
    key: str | None
    term: str
    """Added to the filter, it keeps exactly these runs."""
    agents: list[str] | None = None
    """For a version of a prompt, the agents that have it."""
    title: str | None = None
    """For a problem, its title."""


class Bucket(Figures, kw_only=True):
    since: Instant
    until: Instant
    term: str


class Stats(Struct):
    totals: Figures
    groups: list[Group]
    more: bool
    """The limit left some groups out."""
    every: int | None
    """A bucket's length in seconds."""
    series: list[Bucket]
