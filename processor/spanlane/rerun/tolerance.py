"""What may differ between a run and its rerun: today's date, readings of the clock, fresh ids and scrubbed values."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from spanlane.normalize.generated import SUSPECT
from spanlane.normalize.prompt_text import CLOCK, DATE, WEEKDAY
from spanlane.normalize.values import literal
from spanlane.scrub import marks, scrub_text

_VARYING = re.compile(
    rf"(?<![A-Za-z0-9])(?:(?P<date>{DATE})|(?P<time>{CLOCK})|(?<=[Tt]oday is )(?P<weekday>{WEEKDAY})\b)"
    rf"|{SUSPECT.pattern}",
    re.ASCII,
)
_TIME_OF_DAY = re.compile(CLOCK)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MARK = re.compile(marks.PATTERN)
_ERROR_BODY = re.compile(r"\{(?:[^{}]++|\{[^{}]*+\})*+\}")
_BARE_MARK = "[redacted]"
_SPACE = re.compile(r"(\s+)")
_MAX_DEPTH = 40
_RUN_MINUTES = 10
"""How long after a run's start, or a rerun's, a time without seconds is taken for a reading of the clock."""


class Tolerance:
    def __init__(self, then: datetime, now: datetime, failures: Iterable[str]) -> None:
        """`failures` are the messages of the run's failed model calls."""
        self._then, self._now, self._failures = then, now, set(failures)

    def first_change(self, old: Any, new: Any, measured: bool, depth: int = 0) -> tuple[Any, Any] | None:
        """The innermost values that differ. JSON is compared as values, and text that is `measured` may hold timings.

        Two texts come back with what was forgiven made equal, so that only real changes remain.
        """
        if old == new and type(old) is str:
            return None
        if depth < _MAX_DEPTH:
            before, after = (literal(each) if type(each) is str else each for each in (old, new))
            if type(before) is type(after) is dict and before.keys() == after.keys():
                pairs = [(value, after[key]) for key, value in before.items()]
            elif type(before) is type(after) is list and len(before) == len(after):
                pairs = list(zip(before, after, strict=True))
            else:
                pairs = None
            if pairs is not None:
                return next(filter(None, (self.first_change(a, b, measured, depth + 1) for a, b in pairs)), None)
        if type(old) is str and _MARK.fullmatch(old):
            return None
        if type(old) is type(new) is str:
            old, new = _without_secrets(self._without_envelopes(old), self._without_envelopes(new))
            new = self._aligned(old, new, measured)
        elif type(old) in (int, float) and type(new) in (int, float):
            return None if old == new or self._aligned(str(old), str(new), measured) == str(old) else (old, new)
        return None if type(old) is type(new) and old == new else (old, new)

    def _without_envelopes(self, text: str) -> str:
        """Apps quote a model's error in prompts, and the stand-in knows its message but not the rest of its body."""
        if "message" not in text or not any(failure in text for failure in self._failures):
            return text
        return _ERROR_BODY.sub(
            lambda body: max((each for each in self._failures if each in body[0]), key=len, default=body[0]), text
        )

    def _aligned(self, old: str, new: str, measured: bool) -> str:
        """The new text, with the old one's words for each value that is allowed to vary."""
        pieces: list[str] = []
        done = 0
        for before, after in zip(_VARYING.finditer(old), _VARYING.finditer(new), strict=False):
            if before[0] != after[0] and self._varies(before, after, measured):
                pieces += new[done : after.start()], before[0]
                done = after.end()
        return "".join([*pieces, new[done:]])

    def _varies(self, before: re.Match[str], after: re.Match[str], measured: bool) -> bool:
        kind = before.lastgroup
        if kind != after.lastgroup:
            return False
        sides = (before[0], self._then), (after[0], self._now)
        if kind == "date":
            if not all(_is_near(*side) for side in sides):
                return False
            # On one and the same day, another hour may well be someone's choice.
            same_day = _TIME_OF_DAY.sub("", before[0]) == _TIME_OF_DAY.sub("", after[0])
            return not same_day or all(_reads_the_clock(*side) for side in sides)
        if kind == "time":
            return all(_reads_the_clock(*side) for side in sides)
        if kind == "weekday":
            return all(text[:3] in {_WEEKDAYS[day.weekday()] for day in _days_around(at)} for text, at in sides)
        if kind == "epoch":
            return all(abs(int(text[:10]) - at.timestamp()) < 86_400 for text, at in sides)
        if kind == "label":
            return before[kind] == after[kind]
        return measured if kind == "duration" else True


def _days_around(moment: datetime) -> list[datetime]:
    return [moment + timedelta(days) for days in (-1, 0, 1)]


def _is_near(date: str, moment: datetime) -> bool:
    """Tell whether a written date can be read as that moment's day, give or take one."""
    date = _TIME_OF_DAY.sub("", date)
    numbers = [int(each) for each in re.findall(r"\d+", date)]
    named = [n for n, month in enumerate(_MONTHS, 1) if month in date]
    for day in _days_around(moment):
        y, m, d = day.year, day.month, day.day
        if named:
            if named == [m] and numbers == [d, y]:
                return True
        elif numbers in ([y, m, d], [d, m, y], [m, d, y], [d, m, y % 100], [m, d, y % 100]):
            return True
    return False


def _reads_the_clock(text: str, moment: datetime) -> bool:
    """People choose times on a whole minute. Such a time is a reading only if some time zone showed it then."""
    found = re.search(r"\d:(\d\d)(?::(\d\d(?:[.,]\d+)?))?", text)
    if not found:
        return False
    is_chosen = not (found[2] or "").strip("0.,") or found[1] == found[2] == "59"
    return not is_chosen or (int(found[1]) - moment.astimezone(UTC).minute + 1) % 30 <= _RUN_MINUTES


def without_secrets(text: str) -> str:
    """A mark's hash depends on the store's key, which a rerun doesn't have."""
    return _MARK.sub(_BARE_MARK, scrub_text(text))


def _without_secrets(old: str, new: str) -> tuple[str, str]:
    """A laptop's stand-in for a secret may not look like one, so any word will do in the place of a mark."""
    if not _MARK.search(old):
        return old, new
    old, new = without_secrets(old), without_secrets(new)
    words = _SPACE.split(new)
    for n, word in enumerate(_SPACE.split(old)[: len(words)]):
        if word.count(_BARE_MARK) == 1:
            head, _, tail = word.partition(_BARE_MARK)
            if words[n].startswith(head) and words[n].endswith(tail):
                words[n] = word
    return old, "".join(words)
