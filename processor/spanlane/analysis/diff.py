"""Diffs of text, by line and then by word, and of JSON, by field and by component."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct

from spanlane.common.words import SURE_BOUNDARY, words

_CELLS = 600_000_000
"""The sum of length times length that one diff may align. What is left over is replaced whole."""
_MAX_CHARACTERS = 200_000
_MAX_DEPTH = 40
_ALIKE = 0.6
"""Unrelated prose matches by chance in its spaces, which are half of what is aligned, and in a few short words."""
_MARGIN = 8

Path = list[str | int]
Block = tuple[bool, int, int, int, int]
"""Whether two ranges are equal, and the start and end of each."""

canonical = msgspec.json.Encoder(order="sorted", enc_hook=float).encode
"""Equal values are written alike, however their keys were ordered and their numbers spelt."""


class Piece(Struct, gc=False):
    op: Literal["same", "removed", "added"]
    text: str


class Change(Struct, omit_defaults=True):
    """An index in `path` counts in the list as the changes before this one left it."""

    path: Path
    op: Literal["added", "removed", "replaced"]
    before: Any = UNSET
    after: Any = UNSET
    pieces: list[Piece] | None = None
    """These stand in place of `before` and `after` when both are text."""
    cut: tuple[int, int] | None = None
    """The whole length of each text, when only their starts were recorded. `pieces` then stop where they can't tell."""


def diff_text(before: str, after: str) -> list[Piece]:
    return Differ().text(before, after)


def diff_json(before: Any, after: Any) -> list[Change]:
    return list(Differ().values([], before, after))


def warm_up() -> None:
    """Import and compile what a first diff would otherwise wait for."""
    diff_text("é", "è")


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    lines = [line + "\n" for line in whole]
    return [*lines, last] if last else lines


def _trimmed(old: str, new: str) -> tuple[str, str, str, str]:
    """The shared start, the two middles and the shared end, so that one edit in a huge line stays cheap."""
    from rapidfuzz.distance import Postfix, Prefix

    boundary, end = re.compile(SURE_BOUNDARY), max(0, Prefix.similarity(old, new) - _MARGIN)
    cut = boundary.search(old[:end][::-1])
    head = end - cut.start() - 1 if cut else 0
    shared = Postfix.similarity(old[head:], new[head:])
    cut = boundary.search(old, len(old) - shared + _MARGIN)
    tail = len(old) - cut.start() - 1 if cut else 0
    return old[:head], old[head : len(old) - tail], new[head : len(new) - tail], old[len(old) - tail :]


class Differ:
    """One diff's budget of work."""

    def __init__(self) -> None:
        self._cells, self._characters = _CELLS, _MAX_CHARACTERS

    def _blocks(self, a: Sequence[Hashable], b: Sequence[Hashable], alike: float = 0) -> Iterator[Block]:
        """Equal and unequal ranges in turn. A middle that is less than `alike` is one unequal range."""
        from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

        numbers: dict[Hashable, int] = {}
        x, y = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (a, b))
        head = Prefix.similarity(x, y)
        tail = Postfix.similarity(x[head:], y[head:])
        x, y = x[head : len(x) - tail], y[head : len(y) - tail]
        equal = [(0, 0, head)]
        if 0 < len(x) * len(y) <= self._cells:
            self._cells -= len(x) * len(y)
            found = []
            most = int(max(len(x), len(y)) - alike * min(len(x), len(y)))
            if not alike:
                found = Indel.editops(x, y).as_matching_blocks()
            # Levenshtein searches only a band as wide as the distance, which Indel can't.
            elif (distance := Levenshtein.distance(x, y, score_cutoff=most)) <= most:
                found = Levenshtein.editops(x, y, score_hint=distance).as_matching_blocks()
            equal += [(head + each.a, head + each.b, each.size) for each in found if each.size]
        i = j = 0
        for start_a, start_b, size in (*equal, (len(a) - tail, len(b) - tail, tail)):
            if (start_a, start_b) != (i, j):
                yield False, i, start_a, j, start_b
            i, j = start_a + size, start_b + size
            if size:
                yield True, start_a, i, start_b, j

    def text(self, before: str, after: str) -> list[Piece]:
        a, b = _lines(before), _lines(after)
        spans: list[tuple[bool, str, str]] = []
        for same, i, end_a, j, end_b in self._blocks(a, b):
            old, new = "".join(a[i:end_a]), "".join(b[j:end_b])
            if same or not (old and new):
                spans.append((same, old, new))
                continue
            head, old, new, tail = _trimmed(old, new)
            middle = [(False, old, new)]
            if len(old) + len(new) <= self._characters:
                self._characters -= len(old) + len(new)
                middle = list(self._inside_lines(words(old), words(new)))
            if head:
                spans.append((True, head, head))
            spans += middle
            if tail:
                spans.append((True, tail, tail))
        pieces: list[Piece] = []
        for same, old, new in spans:
            if not same:
                if old:
                    pieces.append(Piece("removed", old))
                if new:
                    pieces.append(Piece("added", new))
            elif pieces and pieces[-1].op == "same":
                pieces[-1].text += old
            else:
                pieces.append(Piece("same", old))
        return pieces

    def _inside_lines(self, a: list[str], b: list[str]) -> Iterator[tuple[bool, str, str]]:
        kept: list[Block] = []
        for block in self._blocks(a, b, _ALIKE):
            # A space or a short word that matches by chance between two edits would only shred them.
            if not block[0] and len(kept) > 1 and len("".join(a[kept[-1][1] : kept[-1][2]]).encode()) < 4:
                kept.pop()
                _, i, _, j, _ = kept.pop()
                block = False, i, block[2], j, block[4]
            kept.append(block)
        return ((same, "".join(a[i:end_a]), "".join(b[j:end_b])) for same, i, end_a, j, end_b in kept)

    def values(self, path: Path, before: Any, after: Any) -> Iterator[Change]:
        kind = type(before) if type(before) is type(after) and len(path) < _MAX_DEPTH else None
        if kind is dict:
            for key, value in before.items():
                if key in after:
                    yield from self.values([*path, key], value, after[key])
                else:
                    yield Change([*path, key], "removed", before=value)
            yield from (Change([*path, key], "added", after=value) for key, value in after.items() if key not in before)
        elif kind is list:
            for same, i, end_a, j, end_b in self._blocks(list(map(canonical, before)), list(map(canonical, after))):
                if not same:
                    yield from self._components(path, j, before[i:end_a], after[j:end_b])
        elif kind is str:
            if before != after:
                yield Change(path, "replaced", pieces=self.text(before, after))
        elif canonical(before) != canonical(after):
            yield Change(path, "replaced", before, after)

    def identity(self, component: Any) -> Hashable:
        """What stays the same when a component is edited."""
        if type(component) is not dict:
            return type(component).__name__
        return canonical([component.get(key) for key in ("role", "type", "name")])

    def _components(self, path: Path, at: int, a: list[Any], b: list[Any]) -> Iterator[Change]:
        for edited, i, end_a, j, end_b in self._blocks(list(map(self.identity, a)), list(map(self.identity, b))):
            if edited:
                for n in range(end_a - i):
                    yield from self.values([*path, at + j + n], a[i + n], b[j + n])
            else:
                yield from (Change([*path, at + j], "removed", before=old) for old in a[i:end_a])
                yield from (Change([*path, at + n], "added", after=b[n]) for n in range(j, end_b))
