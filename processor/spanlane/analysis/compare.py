"""How the aligned steps of two runs differ, and which difference came first."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec import UNSET, Struct
from msgspec.structs import replace

from spanlane.analysis.align import Branch, Side, align
from spanlane.analysis.comparable import INPUT_PARTS, OUTPUT_PARTS, Parts, Verdict, fingerprints, judge
from spanlane.analysis.diff import Change, diff_json
from spanlane.common.words import first_words, last_words
from spanlane.normalize.model import AGENT, LLM, TOOL
from spanlane.normalize.values import clip, dumps
from spanlane.runs.model import SKIPPED, Step

_AT_START = frozenset(("only_a", "only_b", "skipped", "order", "name", "model", "input"))
_NOUNS = {LLM: "model call", TOOL: "tool", AGENT: "agent"}


class AlignedStep(Struct):
    a: Step | None
    b: Step | None
    a_title: str | None
    b_title: str | None
    depth: int
    differences: list[str]
    masked: list[str] = []
    """The parts that differ only in generated ids, times and durations."""
    unrecorded: list[str] = []
    """The parts that only one run recorded, and that therefore were not compared."""


class StepDiff(Struct):
    input: list[Change]
    output: list[Change]
    input_recorded: bool
    output_recorded: bool
    masked: list[Change]
    """The exact values, in the parts where only masked values differ."""
    unrecorded: list[str]


class Divergence(Struct):
    """Where one run has a step that the other lacks, the other's id is of what it did next, or of the parent."""

    a: str
    b: str
    reason: str


class Alignment:
    def __init__(self, a: Side, b: Side) -> None:
        self._a, self._b, self._rows = a, b, align(a, b)
        moved = set(_moved(a))
        self.steps = [_aligned(x, y, depth, x in moved) for x, y, depth in self._rows]

    def _earliest(self, side: int) -> int | None:
        """An input differs when its step starts, and an outcome when it ends: so a cause precedes its ancestors."""
        moments = []
        for n, (row, step) in enumerate(zip(self._rows, self.steps, strict=True)):
            if step.differences and (each := row[1] if side else row[0]):
                if _AT_START.isdisjoint(step.differences):
                    moments.append((each.end, 0, each.closes, n))
                else:
                    moments.append((each.step.started_at, 1, n, n))
        return min(moments)[-1] if moments else None

    def first(self, read: Callable[[int, int], tuple[Parts, Parts]]) -> tuple[int | None, Divergence | None]:
        """Return the first divergence and its row. `read` gives the content of a step of each run, by their places."""
        in_a, in_b = self._earliest(0), self._earliest(1)
        x = self._rows[in_a][0] if in_a is not None else None
        y = self._rows[in_b][1] if in_b is not None else None
        if x and not x.partner:
            if y and not y.partner:
                reason = f"A ran {called(x.step)} where B ran {called(y.step)}"
                return in_a, Divergence(x.step.span_id, y.step.span_id, reason)
            return in_a, Divergence(x.step.span_id, _instead(x, self._a, self._b), f"Only A ran {called(x.step)}")
        if y and not y.partner:
            return in_b, Divergence(_instead(y, self._b, self._a), y.step.span_id, f"Only B ran {called(y.step)}")
        if in_a is None or not (x and x.partner):
            return None, None
        call = x
        while call.parent and call in self._a.tool_layers:
            call = call.parent
        row = next(n for n, each in enumerate(self._rows) if each[0] is call)
        in_a, x, y = (row, call, call.partner) if call.partner and self.steps[row].differences else (in_a, x, x.partner)
        reason = _reason(x.step, y.step, self.steps[in_a].differences[0], *read(x.index, y.index))
        return in_a, Divergence(x.step.span_id, y.step.span_id, reason)

    def side_by_side(self, a: str | None, b: str | None) -> tuple[int, AlignedStep]:
        """Set a step of each run, or of only one, side by side. The number is the first row that holds either."""
        x, y = (
            next((each for each in side.branches if each.step.span_id == span_id), None)
            for side, span_id in ((self._a, a), (self._b, b))
        )
        first = next(n for n, row in enumerate(self._rows) if (x and row[0] is x) or (y and row[1] is y))
        return first, _aligned(x, y, self.steps[first].depth, False)


def _aligned(x: Branch | None, y: Branch | None, depth: int, moved: bool) -> AlignedStep:
    sides = x.step if x else None, y.step if y else None, x.title if x else None, y.title if y else None
    if not (x and y):
        return AlignedStep(*sides, depth, ["only_a" if x else "only_b"])
    verdict = judge(x.step, y.step, x.digest.parts, y.digest.parts)
    return AlignedStep(*sides, depth, _differences(x, y, moved, verdict), verdict.masked, verdict.unrecorded)


def diff_steps(a: Step | None, b: Step | None, x: Parts, y: Parts) -> StepDiff:
    """Compare two steps, or one step with nothing."""
    verdict = judge(a, b, fingerprints(x), fingerprints(y)) if a and b else Verdict([*(x | y)], [], [])

    def changes(names: tuple[str, ...]) -> list[Change]:
        names = tuple(name for name in names if name in verdict.different)
        return diff_json(*({name: side[name].masked for name in names if name in side} for side in (x, y)))

    compared = (x | y).keys() - verdict.unrecorded
    return StepDiff(
        changes(INPUT_PARTS),
        changes(OUTPUT_PARTS),
        bool(compared & {"system", "messages", "arguments", "input"}),
        not compared.isdisjoint(OUTPUT_PARTS),
        diff_json(*({name: side[name].exact for name in verdict.masked} for side in (x, y))),
        verdict.unrecorded,
    )


def _differences(x: Branch, y: Branch, moved: bool, verdict: Verdict) -> list[str]:
    models = x.step.model, y.step.model
    found = {
        "skipped": (x.step.status == SKIPPED) != (y.step.status == SKIPPED),
        "order": moved,
        # A call that failed knows only the model that was asked for, and its name is part of its input.
        "model": all(models) and models[0] != models[1] and x.step.status == y.step.status,
        "name": x.digest.name != y.digest.name and x.step.kind != LLM,
        "input": any(name in INPUT_PARTS for name in verdict.different),
        "status": x.step.status != y.step.status,
        "output": any(name in OUTPUT_PARTS for name in verdict.different),
    }
    return ["skipped"] if found["skipped"] else [name for name, differs in found.items() if differs]


def _moved(a: Side) -> Iterator[Branch]:
    """Steps that ran strictly before a sibling in one run and strictly after it in the other.

    Tools that follow the same model call were asked for together, however they were then scheduled.
    """
    last_call: dict[int | None, Branch] = {}
    asked_by = {}
    for each in a.branches:
        if each.step.kind == LLM:
            last_call[each.step.agent_run] = each
        elif each.step.kind == TOOL:
            asked_by[each] = last_call.get(each.step.agent_run)
    for parent in a.branches:
        work = [(each, each.partner) for each in parent.children if each.partner and each.step.kind in (AGENT, TOOL)]
        for (x, x_there), (y, y_there) in pairwise(work):
            together = asked_by.get(x) is not None and asked_by[x] is asked_by.get(y)
            swapped = x.end <= y.step.started_at and y_there.end <= x_there.step.started_at
            if swapped and not together and x.what != y.what and y_there.step.started_at < x_there.step.started_at:
                yield x


def _instead(extra: Branch, own: Side, other: Side) -> str:
    siblings = extra.parent.children if extra.parent else own.tops
    near = [*siblings[siblings.index(extra) :], *filter(None, [extra.parent])]
    # A run of which only log records have arrived has no step to point to.
    candidates = [*(each.partner for each in near if each.partner), *other.tops[:1]]
    return candidates[0].step.span_id if candidates else ""


def called(step: Step) -> str:
    name = step.tool or step.model or (step.agent if step.kind == AGENT else None) or step.name
    owner = f" of {step.agent}" if step.agent and step.kind != AGENT else ""
    return f"{_NOUNS.get(step.kind, 'step')} {name}{owner}"


def _reason(a: Step, b: Step, difference: str, x: Parts, y: Parts) -> str:
    if difference == "skipped":
        return f"{'A' if a.status == SKIPPED else 'B'} skipped the handler {a.name}"
    if difference == "order":
        return f"The order differs: {called(a)} ran earlier in A than in B"
    if difference == "name" and called(a) == called(b):
        return f"A ran {a.name} where B ran {b.name}"
    if difference in ("model", "name"):
        return f"A ran {called(a)} where B ran {called(b)}"
    if difference == "status":
        outcomes = (step.status + (f" ({step.error})" if step.error else "") for step in (a, b))
        return f"The status of {called(a)} differs: {' → '.join(outcomes)}"
    diff = diff_steps(a, b, x, y)
    changes = diff.input if difference == "input" else diff.output
    return f"The {difference} of {called(a)} differs{sample(changes)}"


def sample(changes: list[Change]) -> str:
    """A few words of each side around the first edit."""
    if not changes:
        return ""
    change = changes[0]
    if [each.op for each in changes[:2]] == ["removed", "added"] and change.path == changes[1].path:
        change = replace(change, op="replaced", after=changes[1].after)
    where = ".".join(str(step) for step in change.path)
    if pieces := change.pieces:
        same = pieces[0].text if pieces[0].op == "same" else ""
        lead = last_words(same, 30)
        edited = pieces[1:] if same else pieces
        rests = ("".join(p.text for p in edited if p.op != other) for other in ("added", "removed"))
        sides = [dumps(lead + first_words(rest, 50)) for rest in rests]
    else:
        sides = ["nothing" if side is UNSET else first_words(dumps(side), 80) for side in (change.before, change.after)]
    return (f" at {clip(where, 80)}" if where else "") + f": {' → '.join(sides)}"
