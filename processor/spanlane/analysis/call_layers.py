"""Find the other spans in which a model call or a tool call was recorded, since any of them may hold its content."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from spanlane.analysis.call_tree import TOP, CallTree
from spanlane.normalize.model import AGENT, LLM, TOOL
from spanlane.normalize.values import fold
from spanlane.runs.model import Assembled

_MAX_LAYERS, _MAX_LEVELS, _MAX_OPEN = 8, 16, 32
_MAX_NEAR = 1000


class Layer(NamedTuple):
    place: int
    """Among the run's steps."""
    shares_output: bool = True
    """False when the layer went on to another attempt, whose reply it holds."""


def call_layers(run: Assembled) -> dict[int, list[Layer]]:
    """Map the place of each call that has other layers to those layers, nearest first."""
    if call_layers not in run.memo:
        run.memo[call_layers] = _find(run)
    found: dict[int, list[Layer]] = run.memo[call_layers]
    return found


def layers_of_call(run: Assembled, place: int) -> list[Layer]:
    """One call's entry in `call_layers`. Where the spans near it settle that, a big run's others are not read."""
    if call_layers in run.memo:
        return call_layers(run).get(place, [])
    if run.steps[place].kind not in (LLM, TOOL):
        return []
    if (near := _near(run, place)) is None:
        return call_layers(run).get(place, [])
    part = replace(run, steps=[run.steps[n] for n in near], sources=[run.sources[n] for n in near])
    return [layer._replace(place=near[layer.place]) for layer in _find(part).get(near.index(place), [])]


def _is_spare(run: Assembled, n: int) -> bool:
    kind = run.sources[n].facts.kind
    return kind in (LLM, TOOL) and run.steps[n].kind != kind


def _near(run: Assembled, place: int) -> list[int] | None:
    """The steps above a call, and all that are under it or its outermost wrapper. None if others may matter too."""
    calls, call = CallTree.of(run), run.sources[place]
    line = [place]
    while len(line) <= _MAX_LEVELS and calls.parents[line[-1]] != TOP:
        line.append(calls.parents[line[-1]])
    wrappers = [n for n in line if run.sources[n].facts.kind == call.facts.kind and _is_spare(run, n)]
    under = wrappers[-1:] or [place]
    for n in under:
        under += calls.children.get(n, ())
        if len(under) > _MAX_NEAR:
            return None
    near = {*line, *under}
    for n in range(place + 1, len(run.steps)):
        if run.steps[n].started_at > call.end:
            break
        if n > place + _MAX_NEAR:
            return None
        # Whose twin a span is depends on the calls before it.
        may_be_twin = _is_spare(run, n) and run.sources[n].facts.library != call.facts.library
        if may_be_twin and not _is_under(calls, n, place):
            return None
    return None if calls.namesakes else sorted(near)


def _is_under(calls: CallTree, n: int, outer: int) -> bool:
    while n not in (TOP, outer):
        n = calls.parents[n]
    return n == outer


def _find(run: Assembled) -> dict[int, list[Layer]]:
    kinds = [source.facts.kind for source in run.sources]
    spare = {n for n, kind in enumerate(kinds) if kind in (LLM, TOOL) and run.steps[n].kind != kind}
    if not spare:
        return {}
    places = {source.span_id: n for n, source in enumerate(run.sources)}

    def above(n: int) -> Iterator[int]:
        """The enclosing spans of the same kind, up to the nearest agent or call of another kind."""
        kind = kinds[n]
        for _ in range(_MAX_LEVELS):
            n = places.get(run.sources[n].parent_id, -1)
            if n < 0 or (kinds[n] != kind and kinds[n] in (AGENT, LLM, TOOL)):
                return
            if kinds[n] == kind:
                yield n

    wrappers = {n: [outer for outer in above(n) if outer in spare] for n, kind in enumerate(kinds) if kind == LLM}
    wrapping = {outer for outers in wrappers.values() for outer in outers}
    last_inside = {outer: n for n, outers in wrappers.items() if n not in wrapping for outer in outers}
    found: defaultdict[int, list[Layer]] = defaultdict(list)
    recent: deque[int] = deque(maxlen=_MAX_OPEN)
    for n, kind in enumerate(kinds):
        if kind not in (LLM, TOOL) or n in wrapping:
            continue
        call: int | None = n
        if n in spare:
            enclosing = (outer for outer in above(n) if outer not in spare and _same_call(run, outer, n))
            call = next(enclosing, None)
            if call is None and (call := _twin(run, recent, n)) is not None:
                recent.remove(call)
            if call is not None:
                found[call].append(Layer(n))
        else:
            recent.append(n)
        if call is not None:
            found[call] += [Layer(outer, last_inside.get(outer) == n) for outer in wrappers.get(n, ())]
    return {call: layers[:_MAX_LAYERS] for call, layers in found.items() if layers}


def _twin(run: Assembled, recent: deque[int], n: int) -> int | None:
    """The call that another instrumentation recorded around this span. With two candidates, neither is trusted."""
    span = run.sources[n]
    around = [
        call
        for call in recent
        if (other := run.sources[call]).end >= span.end
        and other.facts.library != span.facts.library
        and _same_call(run, call, n)
    ]
    if len(around) > 1 and span.facts.input:
        around = [call for call in around if run.sources[call].facts.input == span.facts.input]
    return around[0] if len(around) == 1 else None


def _same_call(run: Assembled, call: int, layer: int) -> bool:
    a, b = run.sources[call].facts, run.sources[layer].facts
    if a.kind != b.kind:
        return False
    if a.call_id and b.call_id:
        return a.call_id == b.call_id
    if a.kind == TOOL:
        return fold(a.tool or "").endswith(fold(b.tool or ""))
    return not (a.usage and b.usage) or (a.usage.input, a.usage.output) == (b.usage.input, b.usage.output)
