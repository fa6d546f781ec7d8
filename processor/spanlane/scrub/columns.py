"""The secrets in a table's column, whose heading is all that names them. The table may be at any depth of JSON."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from spanlane.scrub import judge, names

_TAB = r"\t|\\{1,16}t"
_LINE_END = r"(?:\r|\\{1,16}r)?(?:\n|\\{1,16}n)"
_QUOTE = r'(?:\\{0,15}")?'
_DIVIDER = rf"(?:[,;|]|{_TAB})"
_HEADING = rf"{_QUOTE}[\w .-]{{0,64}}{_QUOTE}"
_WHOLE_HEADING = f"(?>{_HEADING})"
"""RE2 has no such group, and `re` needs it so as not to try each way of reading a quote."""
_AFTER_NAME = rf"{_QUOTE} {{0,64}}"

HINT = (
    rf"{_AFTER_NAME}(?:(?:\| |{_DIVIDER}{_QUOTE}\w){_HEADING}(?:{_DIVIDER}|{_LINE_END})|"
    rf'\|?{_LINE_END}(?:[|,]|{_QUOTE}[^\r\n\t"\\,;|]{{1,99}}{_QUOTE}(?:[,;](?:[^\s\\]|\\{{1,15}}")|[|+]|{_TAB})))'
)
"""What follows a name among a table's headings: another heading, or the first value of the next line."""

_MOST_NAMING_ROWS = 2
"""A row that names a secret may be a lead too. Reading on past any number of them would not be linear."""

_headings = re.compile(rf"((?:{_WHOLE_HEADING}{_DIVIDER})*+{_WHOLE_HEADING} *+){_LINE_END}".encode()).match
_split = re.compile(_DIVIDER.encode()).split
_first_divider = re.compile(f"({_DIVIDER})".encode()).search
_divider_before = re.compile(rf"({_DIVIDER}){_WHOLE_HEADING}\Z".encode()).search
_name_before = re.compile(rf"{names.ANY}{_AFTER_NAME}(?:{_DIVIDER}{_WHOLE_HEADING})++\Z".encode()).search
_line_end = re.compile(_LINE_END.encode()).match
_ruled_line = re.compile(rf"[-+|: ]++{_LINE_END}".encode()).match
_is_plain = re.compile(rb"""[^\s"\\,]++""").fullmatch
_names_a_secret = re.compile(rf"{names.ANY}{_AFTER_NAME}(?:{_DIVIDER}|\Z)".encode()).search


def secrets_under(text: bytes, name: int, start: int, headings_end: int, end: int) -> Iterator[tuple[int, int]]:
    """The secrets under the heading that has a name at this offset, and under later headings.

    Only the text from `start` to `end` is read. Columns are counted from the right, since the first may be further off.
    """
    start = max(start, text.rfind(b"\n", start, name), text.rfind(b"\\n", start, name))
    if not (line := _headings(text, name, headings_end)) or _name_before(text, start, name):
        return
    if not (divider := _first_divider(line[1]) or _divider_before(text, start, name)):
        return
    headings = _split(line[1])
    headings[0] = text[start:name] + headings[0]
    checks = [(n - len(headings), check) for n, each in enumerate(headings) if (check := _check(each))]
    width = naming_rows = 0
    for row in _rows(text, line.end(), end, divider[1]) if checks else ():
        width = width or max(len(row), len(headings), 2)
        if len(row) != width or naming_rows > _MOST_NAMING_ROWS:
            return
        if found := [row[n] for n, check in checks if _is_plain(text, *row[n]) and check(text[slice(*row[n])])]:
            naming_rows = 0
            yield from found
        elif _names_a_secret(text, row[0][0], row[-1][1]):
            naming_rows += 1


def _check(heading: bytes) -> Callable[[bytes], bool] | None:
    heading = heading.rstrip(b'\\" ')[-40:]
    if not names.ends_in_any(heading) or names.is_harmless(heading):
        return None
    return judge.is_login if names.is_certain(heading) else judge.is_generated


@cache
def _cell(divider: bytes) -> re.Pattern[bytes]:
    """A value with or without quotes, and the divider unless the row ends here."""
    escape, ends = rb'\\++[^"\\nrt]', re.escape(divider)
    quoted = rb'\\*+"((?:[^"\\\n]|' + escape + rb')*+)\\*+"'
    bare = rb"(?: *+(?:(?!" + ends + rb')[^"\\\s]|' + escape + rb"))*+"
    return re.compile(rb" *+(?:" + quoted + rb"|(" + bare + rb")) *+(?P<more>" + ends + rb")?")


def _rows(text: bytes, at: int, end: int, divider: bytes) -> Iterator[list[tuple[int, int]]]:
    """The places of each row's values."""
    at = ruled.end() if (ruled := _ruled_line(text, at, end)) else at
    row = []
    while cell := _cell(divider).match(text, at, end):
        row.append(cell.span(2 if cell[1] is None else 1))
        at = cell.end()
        if not cell["more"]:
            yield row
            if not (line_end := _line_end(text, at, end)):
                return
            row, at = [], line_end.end()
