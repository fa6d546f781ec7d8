"""What a comparison of two sets of runs answers. Side `a` is the baseline, and side `b` is judged against it."""

from msgspec import Struct

from spanlane.analysis.prompt_diff import PromptDiff
from spanlane.store.stats.model import Figures


class Difference(Struct, kw_only=True):
    term: str
    """A filter for the trait. For a number, it is the limit that best tells the sides apart, or its one user."""
    a: float = 0
    b: float = 0
    """`a` and `b` are the shares of each side's runs that match `term`."""
    text: str = ""
    field: str
    worse: bool = False
    runs_a: int = 0
    runs_b: int = 0
    users: int = 0
    filter: str = ""
    """It selects the matching runs of the side with the greater share. `users` counts their users."""
    also: list[str] = []
    """The terms of other traits, which this one stands for."""
    before: float | None = None
    after: float | None = None
    """These are each side's mean cost, median duration, mean score, or share of a label among labelled runs."""


class PromptChange(Struct):
    agent: str
    a: str
    b: str
    text: str
    diff: PromptDiff | None
    """There is none if a run was removed while the sides were compared."""
    filter_a: str
    filter_b: str


class SideTotals(Struct):
    a: Figures
    b: Figures


class Changes(Struct, kw_only=True):
    a: str | None = None
    b: str | None = None
    """These are each side's whole filter, or null if there are no two releases to compare."""
    releases: tuple[str, str] | None = None
    enough: bool = False
    """Each side has enough runs to be tested."""
    note: str | None = None
    worse: bool = False
    summary: list[str] = []
    differences: list[Difference] = []
    prompts: list[PromptChange] = []
    totals: SideTotals
