"""Who put each stretch of a round's final texts there."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from spanlane.analysis.diff import Change, Path
from spanlane.features.handlers.chain import Recorded
from spanlane.features.handlers.snapshot_diff import as_text, diff_snapshots, is_readable, texts

MOST_MATCHES = 100
_NOT_PROSE = frozenset(("kind", "model", "session", "tools"))
_LABELS = frozenset(("role", "type"))
_ENTRY, _UNKNOWN = "\0", "\1"

Origin = Literal["entry", "handler", "between", "unknown"]


class Stretch(Struct):
    """`start` and `end` count UTF-16 units, as JavaScript does. `between` is just before the handler that it names."""

    start: int
    end: int
    text: str
    origin: Origin
    handler: str | None
    span_id: str | None


class BlamedText(Struct):
    hook: str
    round: int
    path: Path
    cut_characters: int
    """How many more it has than were recorded."""
    stretches: list[Stretch]


class _Author(NamedTuple):
    origin: Origin
    handler: str | None = None
    span_id: str | None = None


def _at(tree: Any, path: Sequence[str | int]) -> Any:
    return reduce(getitem, path, tree)


def _painted(value: Any, mark: str, moved: dict[str, str]) -> Any:
    """The value's shape, with each character of its texts replaced by the mark of its author."""
    if text := as_text(value):
        return moved.get(text.shown) or mark * len(text.shown)
    if type(value) is dict:
        return {key: _painted(inner, mark, moved) for key, inner in value.items()}
    return [_painted(inner, mark, moved) for inner in value] if type(value) is list else None


def _repainted(marks: str, change: Change, mark: str, length: int) -> str:
    at, parts = 0, []
    for piece in change.pieces or ():
        size = len(piece.text)
        if piece.op != "removed":
            parts.append(mark * size if piece.op == "added" else marks[at : at + size])
        if piece.op != "added":
            at += size
    return "".join(parts).ljust(length, _UNKNOWN)  # The rest came from beyond a cut.


def _advance(marks: Any, before: Any, after: Any, mark: str) -> Any:
    changes = diff_snapshots(before, after)[1]
    # A component that only moved keeps its authors.
    gone = {text.shown for change in changes for _, text in texts(change.before, [])}
    moved = {text.shown: _at(marks, path) for path, text in texts(before, []) if text.shown in gone} if gone else {}
    root = [marks]
    for change in changes:
        *way, last = [0, *change.path]
        holder = _at(root, way)
        if change.op == "removed":
            del holder[last]
        elif change.pieces is not None and (text := as_text(_at(after, change.path))):
            holder[last] = _repainted(holder[last], change, mark, len(text.shown))
        elif change.op == "added" and type(holder) is list and type(last) is int:
            holder.insert(last, _painted(change.after, mark, moved))
        else:
            holder[last] = _painted(change.after, mark, moved)
    return root[0]


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _stretches(text: str, marks: str, authors: list[_Author], wanted: str | None) -> Iterator[Stretch]:
    matches = (found.span() for found in re.finditer(re.escape(wanted), text)) if wanted else [(0, len(text))]
    for start, end in islice(matches, MOST_MATCHES):
        offset = _units(text[:start])
        while start < end:
            stop = end - len(marks[start:end].lstrip(marks[start]))
            part = text[start:stop]
            yield Stretch(offset, offset + _units(part), part, *authors[ord(marks[start])])
            start, offset = stop, offset + _units(part)


def blame(hook: str, number: int, recorded: Sequence[Recorded], wanted: str | None = None) -> list[BlamedText]:
    """With `wanted`, only the stretches where that text occurs."""
    if not is_readable(recorded[-1].left):
        return []
    authors = [_Author("entry"), _Author("unknown")]
    state, blind = recorded[0].before, False
    marks = _painted(state, _ENTRY, {})
    for each in recorded:
        moves: tuple[tuple[Origin, Any], ...] = ("between", each.before), ("handler", each.left)
        for origin, snapshot in moves:
            if not is_readable(snapshot):
                blind = True
                continue
            mark = _UNKNOWN if blind else chr(len(authors))
            authors.append(_Author(origin, each.call.handler, each.call.span_id))
            marks = _advance(marks, state, snapshot, mark) if is_readable(state) else _painted(snapshot, mark, {})
            state, blind = snapshot, False
    return [
        BlamedText(hook, number, path, text.hidden, stretches)
        for path, text in texts(state, [])
        if _NOT_PROSE.isdisjoint(path[:1]) and _LABELS.isdisjoint(path[-1:])
        if (stretches := list(_stretches(text.shown, _at(marks, path), authors, wanted)))
    ]
