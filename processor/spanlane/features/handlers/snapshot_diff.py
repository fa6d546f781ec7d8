"""Diffs of handlers' snapshots, in which a long text is cut and a big snapshot is only a hash."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from spanlane.analysis.diff import Change, Differ, Path, Piece
from spanlane.common.words import word_around, words


class Text(NamedTuple):
    """The recorded start of a text."""

    shown: str
    length: int

    @property
    def hidden(self) -> int:
        return self.length - len(self.shown)


def as_text(value: Any) -> Text | None:
    match value:
        case str():
            return Text(value, len(value))
        case {"$cut": str(shown), "length": int(length)}:
            return Text(shown, max(length, len(shown) + 1))
    return None


def texts(value: Any, path: Path) -> Iterator[tuple[Path, Text]]:
    if text := as_text(value):
        yield path, text
    elif type(value) in (dict, list):
        for key, inner in value.items() if type(value) is dict else enumerate(value):
            yield from texts(inner, [*path, key])


def is_omitted(snapshot: Any) -> bool:
    return type(snapshot) is dict and "$omitted" in snapshot


def is_readable(snapshot: Any) -> bool:
    return snapshot is not None and not is_omitted(snapshot)


def diff_snapshots(before: Any, after: Any) -> tuple[bool | None, list[Change]]:
    """Whether they differ, or None if that can't be told, and the changes that can be seen."""
    if is_readable(before) and is_readable(after):
        changes = list(_SnapshotDiffer().values([], before, after))
        return bool(changes), changes
    if all(is_omitted(side) and "hash" in side for side in (before, after)):
        return before["hash"] != after["hash"], []
    return None, []


def _joins(left: str, right: str) -> bool:
    left, right = left[-64:], right[:64]
    return words(left + right) != words(left) + words(right)


def _sure(a: Text, b: Text) -> int:
    """So many characters in a row don't match by chance. Long texts repeat whole phrases."""
    return max(16, min(len(a.shown), len(b.shown)) // 200)


def _overlap(a: Text, b: Text) -> tuple[int, int] | None:
    """The same place in each text, where the recorded start of one of them ends."""
    from rapidfuzz.distance import Postfix, Prefix

    x, y, enough = a.shown, b.shown, _sure(a, b)
    hidden, shorter = max(a.hidden, b.hidden), min(len(x), len(y))
    # Every edit was before the cut; or none moved the text; or the last words of one are found in the other.
    places = [(a.length - hidden, b.length - hidden), (shorter, shorter)]
    for size in (enough, 16 * enough):
        places += [(at + size, len(y)) for at in [x.find(y[-size:])] if at >= 0 and len(y) >= size]
        places += [(len(x), at + size) for at in [y.find(x[-size:])] if at >= 0 and len(x) >= size]
    start = Prefix.similarity(x, y)
    if start == shorter:
        return shorter, shorter
    runs = ((Postfix.similarity(x[:i], y[:j]), i, j) for i, j in places if min(i, j) > start)
    sure = [(run, i, j) for run, i, j in runs if run >= enough or start + run >= min(i, j)]
    return max(sure, key=lambda each: each[0])[1:] if sure else None


class _SnapshotDiffer(Differ):
    def identity(self, component: Any) -> Hashable:
        return super().identity("" if as_text(component) else component)

    def values(self, path: Path, before: Any, after: Any) -> Iterator[Change]:
        a, b = as_text(before), as_text(after)
        if (a is None) != (b is None):
            yield Change(path, "replaced", before, after)
        elif not (a and b and (a.hidden or b.hidden)):
            yield from super().values(path, before, after)
        elif before != after:
            yield Change(path, "replaced", pieces=self._cut(a, b), cut=(a.length, b.length))

    def text(self, before: str, after: str) -> list[Piece]:
        # Handlers mostly wrap what they are given, and an alignment would find its letters in the wrapping too.
        at = len(after) - len(before) if after.endswith(before) and not after.startswith(before) else after.find(before)
        head, tail = after[:at], after[at + len(before) :]
        if at < 0 or _joins(head, before) or _joins(before, tail):
            return super().text(before, after)
        return [each for each in (Piece("added", head), Piece("same", before), Piece("added", tail)) if each.text]

    def _cut(self, a: Text, b: Text) -> list[Piece]:
        from rapidfuzz.distance import Prefix

        if ends := _overlap(a, b):
            pieces = self.text(a.shown[: ends[0]], b.shown[: ends[1]])
        else:
            shared = Prefix.similarity(a.shown, b.shown)
            start = min(word_around(each.shown, shared)[0] for each in (a, b))
            pieces = self.text(a.shown[start:], b.shown[start:])
            while pieces and not (pieces[-1].op == "same" and len(pieces[-1].text) >= _sure(a, b)):
                pieces.pop()
            pieces.insert(0, Piece("same", a.shown[:start]))
        i, j = (sum(len(each.text) for each in pieces if each.op != other) for other in ("added", "removed"))
        # What is left of one text may be in the part of the other that was cut off.
        pieces += [Piece("removed", "" if b.hidden else a.shown[i:]), Piece("added", "" if a.hidden else b.shown[j:])]
        return [each for each in pieces if each.text]
