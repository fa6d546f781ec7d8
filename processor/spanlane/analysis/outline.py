"""The call tree as the rows that a reader sees, given what they have opened, closed and searched for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from msgspec import Struct

from spanlane.analysis.call_tree import TOP, CallTree, Totals
from spanlane.analysis.tool_calls import SpanlessCall, is_tool_call
from spanlane.normalize.model import TOOL
from spanlane.runs.model import ERROR, Step

Only = Literal["errors", "tools", "agent", "llm", "tool", "handoff", "embedding", "retrieval", "workflow", "step"]
"""Failed steps, tool calls with or without a span, or the steps of one kind."""

MIN_REPEATS = 5
MAX_PERIOD = 4
"""The most steps in a sequence that is folded when it repeats."""
_FOLD = "x"


class Row(Struct):
    key: str
    """Names the row in `open` and `closed`, and stays the same as the run grows."""
    depth: int
    step: Step
    """A fold is shown by its first step."""
    nth: int
    title: str
    gist: str | None
    """With `view=work`, this is the start of a model's reply, a tool's arguments or an error."""
    totals: Totals
    children: int
    open: bool
    orphan: bool
    matches: bool
    """False for a step that is listed only because one under it matches, or a tool that has no result yet."""
    repeats: int | None
    """A fold says here how often `pattern` repeats."""
    pattern: list[str] | None
    spanless_tools: list[str]
    """With `only=tools`, the tool calls that this model call asked for and that have no span of their own."""


class Moment(Struct, frozen=True, gc=False):
    span_id: str
    nth: int
    start_ms: float

    @staticmethod
    def of(calls: CallTree, place: int) -> "Moment":
        return Moment(calls.steps[place].span_id, calls.nth(place), calls.starts[place])


class Window(Struct):
    rows: list[Row]
    offset: int
    total: int
    matches: int | None
    """How many steps the filters keep (with `only=tools`, how many tool calls), or null without filters."""
    position: int | None
    """The row of the step to reveal."""
    path: list[str]
    """The keys of the rows above that step, outermost first."""
    hidden: bool = False
    """The step to reveal is not in this view."""
    suggested: Moment | None = None
    """This is the step to show a reader who has chosen none."""


class Fold(Struct):
    members: list[int]
    period: int
    totals: Totals | None = None


class Outline:
    """Folds are numbered after the steps, so that one number stands for any row."""

    def __init__(
        self,
        calls: CallTree,
        search: str = "",
        only: Only | None = None,
        spanless: Mapping[int, list[SpanlessCall]] | None = None,
        all_open: bool = False,
    ) -> None:
        self._calls = calls
        self._all_open = all_open or bool(search or only)
        self._parents = list(calls.parents)
        self._folds: dict[int, Fold] = {}
        self._matches = set(self._matching(search.casefold(), only)) if search or only else None
        self._spanless_tools: dict[int, list[str]] = {}
        kept = set(self._matches or ())
        if only == "tools":
            for place, asked in (spanless or {}).items():
                if names := [call.tool for call in asked if self._mentions(place, search.casefold(), call.tool)]:
                    self._spanless_tools[place] = names
            # A tool without a result yet is listed, but not counted.
            self._matches = {place for place in kept if is_tool_call(calls.steps[place])}
        self._children: dict[int, list[int]] = defaultdict(list)
        if self._matches is None:
            for parent, children in calls.children.items():
                self._children[parent] = list(self._folded(parent, children))
        else:
            listed = self._with_ancestors([*kept, *self._spanless_tools])
            for place in filter(listed.__contains__, calls.members):
                self._children[self._parents[place]].append(place)

    def window(
        self, offset: int, limit: int, opened: Iterable[str] = (), closed: Iterable[str] = (), reveal: int | None = None
    ) -> Window:
        """With `reveal`, the window is the one that holds that step, if the filters keep it."""
        path = [] if reveal is None else self._above(reveal)
        wanted = self._with_ancestors(self._named(opened))
        shut = set(self._named(closed)).difference(path)
        # Two levels show unless all do. Folds stay shut either way.
        usual = self._children if self._all_open else self._children.get(TOP, [])
        unfolded = {node for node in usual if node not in self._folds}.union(wanted, path) - shut
        unfolded &= self._children.keys()
        nodes, depths = self._visible(unfolded)
        position = nodes.index(reveal) if reveal in nodes else None
        if position is not None:
            offset = position - position % limit
        shown = zip(nodes[offset : offset + limit], depths[offset : offset + limit], strict=True)
        rows = [self._row(node, depth, node in unfolded) for node, depth in shown]
        matches = None if self._matches is None else len(self._matches) + sum(map(len, self._spanless_tools.values()))
        return Window(rows, offset, len(nodes), matches, position, [self._key(node) for node in path])

    def _visible(self, unfolded: set[int]) -> tuple[list[int], list[int]]:
        nodes: list[int] = []
        depths: list[int] = []
        stack = [iter(self._children.get(TOP, []))]
        while stack:
            before, depth = len(nodes), len(stack) - 1
            for node in stack[-1]:
                nodes.append(node)
                if node in unfolded:
                    stack.append(iter(self._children[node]))
                    break
            else:
                stack.pop()
            depths += [depth] * (len(nodes) - before)
        return nodes, depths

    def _row(self, node: int, depth: int, is_open: bool) -> Row:
        calls, fold = self._calls, self._folds.get(node)
        place = fold.members[0] if fold else node
        if fold and not fold.totals:
            fold.totals = calls.sum(fold.members)
        return Row(
            self._key(node),
            depth,
            calls.steps[place],
            calls.nth(place),
            calls.title(place),
            None if fold else calls.gist(place),
            (fold and fold.totals) or calls.totals(place),
            len(self._children.get(node, ())),
            is_open,
            place in calls.orphans,
            self._matches is None or place in self._matches or place in self._spanless_tools,
            len(fold.members) // fold.period if fold else None,
            [calls.title(each) for each in fold.members[: fold.period]] if fold else None,
            self._spanless_tools.get(place, []),
        )

    def _key(self, node: int) -> str:
        if node in self._folds:
            return _FOLD + self._key(self._folds[node].members[0])
        return self._calls.key(node)

    def _named(self, keys: Iterable[str]) -> Iterator[int]:
        """A key that names nothing is passed over: a late span may have ended its fold."""
        for key in keys:
            if (place := self._calls.named(key.removeprefix(_FOLD))) is None:
                continue
            if not key.startswith(_FOLD):
                yield place
            elif self._parents[place] in self._folds:
                yield self._parents[place]

    def _above(self, node: int) -> list[int]:
        path = []
        while (node := self._parents[node]) != TOP:
            path.append(node)
        return path[::-1]

    def _with_ancestors(self, nodes: Iterable[int]) -> set[int]:
        found: set[int] = set()
        for node in nodes:
            while node != TOP and node not in found:
                found.add(node)
                node = self._parents[node]
        return found

    def _matching(self, search: str, only: Only | None) -> Iterator[int]:
        kind = None if only == "errors" else TOOL if only == "tools" else only
        for place in self._calls.members:
            step = self._calls.steps[place]
            if (only == "errors" and step.status != ERROR) or (kind and step.kind != kind):
                continue
            if self._mentions(place, search, step.tool):
                yield place

    def _mentions(self, place: int, search: str, tool: str | None) -> bool:
        step = self._calls.steps[place]
        words = step.name, step.agent, step.model, tool, step.error
        return step.span_id.startswith(search) or search in "\n".join(filter(None, words)).casefold()

    def _folded(self, parent: int, children: list[int]) -> Iterator[int]:
        """A failure or an orphan never hides in a fold of ordinary steps."""
        if len(children) < MIN_REPEATS:
            yield from children
            return
        calls, steps = self._calls, self._calls.steps
        looks = [(calls.title(n), steps[n].agent, calls.has_errors(n), n in calls.orphans) for n in children]
        first = 0
        while first < len(children):
            for period in range(1, MAX_PERIOD + 1):
                end, pattern = first + period, looks[first : first + period]
                while looks[end : end + period] == pattern:
                    end += period
                if end - first >= period * MIN_REPEATS:
                    yield self._fold(parent, children[first:end], period)
                    first = end
                    break
            else:
                yield children[first]
                first += 1

    def _fold(self, parent: int, members: list[int], period: int) -> int:
        node = len(self._parents)
        self._parents.append(parent)
        self._folds[node], self._children[node] = Fold(members, period), members
        for member in members:
            self._parents[member] = node
        return node
