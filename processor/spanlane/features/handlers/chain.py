"""A round of handlers, read from their snapshots: what each changed, and what changed between them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from spanlane.analysis.diff import Change, Path
from spanlane.features.handlers.snapshot_diff import diff_snapshots, is_readable, texts
from spanlane.normalize.own_keys import PREFIX
from spanlane.normalize.values import loads
from spanlane.runs.model import SKIPPED, Assembled
from spanlane.runs.rounds import number_rounds

SLOW_MS = 100
_MAX_DEPTH = 100


class HandlerCall(Struct):
    span_id: str
    handler: str
    plugin: str | None
    method: str | None
    category: str | None
    priority: int | None
    status: str
    duration_ms: float
    error: str | None


class Recorded(NamedTuple):
    """A snapshot is None when there is none."""

    call: HandlerCall
    before: Any
    after: Any

    @property
    def left(self) -> Any:
        return self.before if self.call.status == SKIPPED else self.after


class Edit(Struct):
    changed: bool | None
    """Null when a snapshot is missing. True with no `changes` when only hashes were kept."""
    fields: list[str]
    changes: list[Change]


class HandlerStep(HandlerCall):
    slow: bool
    edit: Edit
    between: Edit | None
    """What changed after the handler before it ended and before this one began."""
    cut: list[Path]
    """The texts of which only the start was recorded."""


class HandlerRound(Struct):
    hook: str
    round: int
    entry: Any
    steps: list[HandlerStep]
    final: Any
    changed_fields: list[str]
    """Those that differ between `entry` and `final`."""


Rounds = dict[tuple[str, int], list[Recorded]]
"""By hook and number, in the order of their starts."""


def _parsed(text: str | None) -> Any:
    """What is not JSON, or is nested too deeply to follow, stays text."""
    value = loads(text) if text else None
    level: list[Any] = [value]
    for _ in range(_MAX_DEPTH):
        holders = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
        if not (level := [inner for holder in holders for inner in holder]):
            return value
    return text


def in_rounds(
    run: Assembled, attributes: Mapping[int, Mapping[str, str]], snapshots: Mapping[str, tuple[str | None, str | None]]
) -> Rounds:
    """`attributes` are by the spans' fingerprints, and `snapshots` by their ids."""
    calls = [
        (step, attributes.get(source.fingerprint, {}), who)
        for step, source in zip(run.steps, run.sources, strict=True)
        if (who := source.facts.handler) and who.hook and not who.marker
    ]
    numbers = number_rounds((who.hook, who.id, who.round) for *_, who in calls)
    rounds: Rounds = {}
    for (step, stated, who), number in zip(calls, numbers, strict=True):
        plugin, method, category, rank = (
            stated.get(PREFIX + name) or None for name in ("plugin", "method", "category", "priority")
        )
        priority = int(rank) if rank and re.fullmatch(r"-?[0-9]{1,18}", rank) else None
        call = HandlerCall(
            step.span_id, who.id, plugin, method, category, priority, step.status, step.duration_ms, step.error
        )
        sides = map(_parsed, snapshots.get(step.span_id, (None, None)))
        rounds.setdefault((who.hook, number), []).append(Recorded(call, *sides))
    return rounds


def _edit(before: Any, after: Any) -> Edit:
    changed, changes = diff_snapshots(before, after)
    return Edit(changed, _fields(changes), changes)


def _fields(changes: Iterable[Change]) -> list[str]:
    return list(dict.fromkeys(str(change.path[0]) for change in changes if change.path))


def read_round(hook: str, number: int, recorded: Sequence[Recorded]) -> HandlerRound:
    steps = []
    state = entry = recorded[0].before
    for each in recorded:
        call, between = each.call, _edit(state, each.before)
        state = each.left
        cut = {tuple(path): None for side in (each.before, state) for path, text in texts(side, []) if text.hidden}
        steps.append(
            HandlerStep(
                **{name: getattr(call, name) for name in call.__struct_fields__},
                slow=call.duration_ms >= SLOW_MS,
                edit=Edit(False, [], []) if call.status == SKIPPED else _edit(each.before, state),
                between=between if between.changed else None,
                cut=list(map(list, cut)),
            )
        )
    if is_readable(entry) and is_readable(state):
        fields = _edit(entry, state).fields
    else:
        fields = _fields(
            change for step in steps for edit in (step.between, step.edit) if edit for change in edit.changes
        )
    return HandlerRound(hook, number, entry, steps, state, fields)
