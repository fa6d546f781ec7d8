"""A rule corrects or adds to what the conventions say of one span. It never sees an attribute's key."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from spanlane.normalize.convention import USUAL_RANK, Keys
from spanlane.normalize.model import Facts

CLASSIFY, REFINE = "classify", "refine"
"""A rule runs once the kind and the names are read, and may correct them, or else last."""

INSTRUMENTATION = 20
"""The rank of a rule that undoes an instrumentation's quirk, so that frameworks' rules find the span put right."""


class Reading(Protocol):
    """A span in the conventions' terms."""

    name: str

    def field(self, name: str) -> str | None:
        """The text of one of `Fields`."""

    def detail(self, name: str) -> str | None:
        """The text of what conventions list under this name in `[details]`."""

    def metadata(self, name: str) -> str | None:
        """A name or an id that a framework or an app passed on under this name."""

    def input_text(self) -> str | None: ...

    def output_text(self) -> str | None: ...


Apply = Callable[[Reading, Facts], None]


@dataclass(frozen=True, slots=True)
class Rule:
    apply: Apply
    stage: str
    kind: str | None
    """If given, it runs only on a span that is of this kind by then."""
    scopes: Keys
    conventions: Keys
    metadata: Keys
    """It applies if any part of a scope's name, convention or name in the metadata is there, or if none is given."""
    rank: int
    """Lower runs first. Then the order is that of the modules' names, and of the rules in each."""

    @property
    def name(self) -> str:
        return f"{self.apply.__module__.rpartition('.')[2]}.{self.apply.__name__}"

    @property
    def reason(self) -> str:
        """Its docstring, which users see on a step that it changed."""
        return " ".join((inspect.getdoc(self.apply) or "").split())

    def applies(self, scope: str, conventions: Collection[str], may_have: Callable[[str], bool]) -> bool:
        return (
            not (self.scopes or self.conventions or self.metadata)
            or any(part in scope for part in self.scopes)
            or any(name in conventions for name in self.conventions)
            or any(map(may_have, self.metadata))
        )


def rule(
    stage: str,
    kind: str | None = None,
    *,
    scopes: Keys = (),
    conventions: Keys = (),
    metadata: Keys = (),
    rank: int = USUAL_RANK,
) -> Callable[[Apply], Rule]:
    return lambda apply: Rule(apply, stage, kind, scopes, conventions, metadata, rank)
