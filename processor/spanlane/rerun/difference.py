"""Find the first part in which a live request differs from a recorded one, and say it in a few words."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from spanlane.common.words import first_words, word_around
from spanlane.normalize.values import dumps, loads
from spanlane.rerun.conversation import CALL, RESULT, Conversation, Part, turns
from spanlane.rerun.tolerance import Tolerance, without_secrets

_CONTEXT = 30
_MOST_QUOTED = 200


class Difference(Struct):
    what: str
    old: Any
    new: Any
    """Either is None where the part is missing."""

    def sentence(self) -> str:
        if self.new is None:
            return f'{self.what} is gone: it was "{_excerpts(_shown(self.old), "")[0]}"'
        if self.old is None:
            return f'{self.what} is new: "{_excerpts("", _shown(self.new))[1]}"'
        old, new = _excerpts(_shown(self.old), _shown(self.new))
        return f'{self.what} was "{old}", now "{new}"' if old != new else f"{self.what} holds another secret"


class Comparer:
    def __init__(self, tolerance: Tolerance, issued: Mapping[str, Part], left_out: frozenset[str]) -> None:
        """`issued` has the model's tool calls by id, and `left_out` the kinds of part that the run didn't record."""
        self._tolerance, self._issued, self._left_out = tolerance, issued, left_out
        self._changes: dict[tuple[Part, Part], tuple[str, str] | None] = {}

    def difference(self, old: Conversation, new: Conversation) -> Difference | None:
        if old.system and not new.system:
            return Difference("the system prompt", old.system.text, None)
        if old.system and new.system and (change := self._change(old.system, new.system)):
            return Difference("the system prompt", *change)
        if old.parts == new.parts:
            return None
        before, after = turns(old.parts, self._left_out), turns(new.parts, self._left_out)
        nothing: list[Part] = []
        for n, (was, now) in enumerate(zip_longest(before, after, fillvalue=nothing)):
            if was == now:
                continue
            if was and now and was[0].kind != now[0].kind:
                was, now = (was, []) if len(before) - n > len(after) - n else ([], now)
            if found := self._in_turn(was, now, old, new):
                return found
        return None

    def _in_turn(self, was: list[Part], now: list[Part], old: Conversation, new: Conversation) -> Difference | None:
        def asks_the_same(a: Part, b: Part) -> bool:
            """Results are paired by their tool and its arguments, since identical calls may swap replies."""
            if a.kind is not RESULT:
                return a.tool == b.tool
            x, y = self._call_of(a, old), self._call_of(b, new)
            return not (x and y) or (x.tool == y.tool and not self._change(x, y))

        exact = set(was) & set(now)
        left, gone = [part for part in now if part not in exact], []
        for part in was:
            if part not in exact:
                equal = (each for each in left if asks_the_same(part, each) and not self._change(part, each))
                if twin := next(equal, None):
                    left.remove(twin)
                else:
                    gone.append(part)
        if gone:
            part = gone[0]
            twins = sorted(
                (each for each in left if asks_the_same(part, each)), key=lambda b: b.call_id != part.call_id
            )
            change = self._change(part, twins[0]) if twins else None
            return Difference(self._name(part, old), *(change or (part.text, None)))
        if left:
            return Difference(self._name(left[0], new), None, left[0].text)
        if len(was) != len(now):
            return Difference(f"the number of {was[0].kind}s", len(was), len(now))
        return None

    def _call_of(self, result: Part, within: Conversation) -> Part | None:
        return (within.calls.get(result.call_id) or self._issued.get(result.call_id)) if result.call_id else None

    def _name(self, part: Part, within: Conversation) -> str:
        if part.kind is CALL:
            return f"the call of the tool {part.tool}"
        if part.kind is RESULT and (call := self._call_of(part, within)):
            return f"the result of the tool {call.tool}"
        return f"the {part.kind}"

    def _change(self, old: Part, new: Part) -> tuple[str, str] | None:
        if old.text == new.text:
            return None
        # What was forgiven once comes back in every later request.
        if (old, new) not in self._changes:
            texts = [part.text for part in (old, new)]
            if old.is_joined or new.is_joined:
                texts = [" ".join(text.split()) for text in texts]
            before, after = map(_unwrapped, texts) if old.kind is RESULT else texts
            change = self._tolerance.first_change(before, after, measured=old.kind is RESULT)
            self._changes[old, new] = change and _with_context(change, old, new)
        return self._changes[old, new]


def _with_context(change: tuple[Any, Any], old: Part, new: Part) -> tuple[str, str]:
    """A short value from inside JSON says little without its key, so a short document is shown whole."""
    before, after = map(_text, change)
    is_inner = type(loads(old.text)) in (dict, list)
    if before == after or (is_inner and max(len(old.text), len(new.text)) <= _MOST_QUOTED):
        return old.text, new.text
    return before, after


def _unwrapped(result: str) -> Any:
    """A framework may wrap a tool's error in an object on the wire, and record it bare."""
    value = loads(result)
    return value["error"] if type(value) is dict and value.keys() == {"error"} else result


def _text(value: Any) -> str:
    return value if type(value) is str else dumps(value)


def _shown(value: Any) -> str:
    return without_secrets(_text(value))


def _excerpts(old: str, new: str) -> tuple[str, str]:
    """The changed stretch of each text, with a few words around it, on one line."""
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    start = max(0, head - _CONTEXT)
    if start:
        start = old.find(" ", start, head) + 1 or min(word_around(text, start)[0] for text in (old, new))

    def excerpt(text: str) -> str:
        changed_until = len(text) - tail
        end = changed_until + _CONTEXT
        if end < len(text) and (space := text.rfind(" ", changed_until, end)) > 0:
            end = space
        end = word_around(text, end)[1]
        words = ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in first_words(words, _MOST_QUOTED))

    return excerpt(old), excerpt(new)
