"""Pair the steps of two runs: children of paired steps, by what they are and what they hold, in any order."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator

from spanlane.analysis.comparable import Digest
from spanlane.analysis.work import title_in
from spanlane.normalize.model import AGENT, LLM, TOOL
from spanlane.runs.model import Assembled, Step


class Branch:
    """A step in its run's tree."""

    __slots__ = ("children", "closes", "digest", "end", "index", "parent", "partner", "step", "title", "what", "whole")

    def __init__(self, index: int, step: Step, digest: Digest, end: int, title: str) -> None:
        self.index, self.step, self.digest, self.end = index, step, digest, max(end, step.started_at)
        self.title = title
        self.what = step.kind, digest.name, step.agent
        self.parent: Branch | None = None
        self.partner: Branch | None = None
        self.children: list[Branch] = []
        self.whole = 0
        """A hash of it and all beneath it, whatever their order."""
        self.closes = 0
        """This is its place among the steps of its run when children come before their parents."""


Key = Callable[[Branch], Hashable]
Row = tuple[Branch | None, Branch | None, int]
"""A step of each run, or of only one, and their depth."""

_BY_CONTENT: tuple[Key, ...] = (
    lambda each: each.whole,
    lambda each: (each.what, each.digest.input) if each.digest.input else None,
    lambda each: (each.what, each.digest.output) if each.digest.output else None,
    lambda each: each.what,
)
_ANOTHER_MODEL: Key = lambda each: (LLM, each.step.agent) if each.step.kind == LLM else None  # noqa: E731


class Side:
    def __init__(self, run: Assembled, digests: list[Digest]) -> None:
        parts = zip(run.steps, digests, run.sources, strict=True)
        self.branches = [
            Branch(n, step, digest, source.end, title_in(run, step)) for n, (step, digest, source) in enumerate(parts)
        ]
        self.tool_layers = {
            each for each in self.branches if run.sources[each.index].facts.kind == TOOL and each.step.kind != TOOL
        }
        """Spans in which a second instrumentation recorded the tool call above them."""
        by_id = {each.step.span_id: each for each in reversed(self.branches)}
        below: defaultdict[Branch | None, list[Branch]] = defaultdict(list)
        for each in self.branches:
            below[by_id.get(each.step.parent_span_id or "")].append(each)
        self.tops: list[Branch] = []
        seen: dict[Branch, None] = {}
        # What the roots don't reach is in a cycle.
        for top in below[None] + self.branches:
            if top not in seen:
                self.tops.append(top)
                stack = [top]
                while stack:
                    seen[each := stack.pop()] = None
                    each.children = [child for child in below.get(each, ()) if child not in seen]
                    stack += each.children
        for place, each in enumerate(reversed(seen)):
            each.closes = place
            content = each.digest.input, each.digest.output
            each.whole = hash((each.what, content, each.step.status, *sorted(c.whole for c in each.children)))
            for child in each.children:
                child.parent, each.end = each, max(each.end, child.end)


def _pair(a: list[Branch], b: list[Branch], keys: tuple[Key, ...]) -> list[tuple[Branch, Branch]]:
    pairs = []
    for key in keys:
        a, b = [each for each in a if not each.partner], [each for each in b if not each.partner]
        if not (a and b):
            break
        waiting: defaultdict[Hashable, deque[Branch]] = defaultdict(deque)
        for other in b:
            waiting[key(other)].append(other)
        waiting.pop(None, None)
        for one in a:
            if others := waiting.get(key(one)):
                other = others.popleft()
                one.partner, other.partner = other, one
                pairs.append((one, other))
    return pairs


def _descend(pairs: list[tuple[Branch, Branch]]) -> None:
    while pairs:
        one, other = pairs.pop()
        pairs += _pair(one.children, other.children, (*_BY_CONTENT, _ANOTHER_MODEL))


def align(a: Side, b: Side) -> list[Row]:
    _descend(_pair(a.tops, b.tops, (*_BY_CONTENT, lambda each: each.step.kind)))
    # An extra or renamed step hides those beneath it from their partners.
    for kind in (AGENT, TOOL, LLM):
        x, y = ([each for each in side.branches if each.step.kind == kind] for side in (a, b))
        _descend(_pair(x, y, _BY_CONTENT))
    _descend(_pair(a.branches, b.branches, _BY_CONTENT[:2]))
    rows: list[Row] = []
    stack = list(_merged(a.tops, b.tops, 0))[::-1]
    while stack:
        rows.append(row := stack.pop())
        one, other, depth = row
        stack += list(_merged(one.children if one else [], other.children if other else [], depth + 1))[::-1]
    return rows


def _merged(a: list[Branch], b: list[Branch], depth: int) -> Iterator[Row]:
    """Keep the first run's order, and put the second's own steps after the step that they follow there."""
    after: defaultdict[Branch | None, list[Row]] = defaultdict(list)
    here, last = set(a), None
    for other in b:
        if not other.partner:
            after[last].append((None, other, depth))
        elif other.partner in here:
            last = other.partner
    yield from after[None]
    for one in a:
        yield one, one.partner, depth
        yield from after.get(one, ())
