"""Everything that the commands print goes through here, so that users' text stays text."""

import json
import os
import re
import sys
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import typer
from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

# A pipe has no edge, so nothing is cropped to fit it.
_width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else sys.maxsize
out = Console(markup=False, emoji=False, highlight=False, width=_width)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

# What a terminal would obey or can't encode: controls other than tab and newline, bidi overrides, lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LINES_AT_ONCE = 100


class CommandError(Exception):
    """Ends the command with this message and exit code 1."""


def safe(text: str) -> str:
    """The text with unsafe characters spelled out, in a way that is also valid inside a JSON string."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def block(value: object, style: str = "") -> Text:
    """A value whole: text as it is, anything else as indented JSON."""
    return Text(safe(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)), style)


def line(value: object, style: str = "", width: int = sys.maxsize) -> Text:
    """A value on one line of at most `width` cells."""
    source = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = Text(safe(" ".join(source.split())), style)
    crop(text, width)
    return text


def crop(text: Text, width: int) -> None:
    """No character is wider than two cells, so a short text need not be measured."""
    if 2 * len(text) > width:
        text.truncate(width, overflow="ellipsis")


def print_lines(lines: Iterable[Text]) -> None:
    """Lines are never wrapped, so they skip Rich's layout, which would be most of the time for a long list."""
    remaining = iter(lines)
    while some := list(islice(remaining, _LINES_AT_ONCE)):
        for text in some:
            text.rstrip()
            text.expand_tabs(out.tab_size)
        if out.color_system:
            segments = list(Text("\n").join(some).render(out, end="\n"))
        else:
            segments = [Segment("".join(f"{text.plain}\n" for text in some))]
        out.print(Segments(segments), soft_wrap=True)


def print_field(label: Text, value: Text, indent: int) -> None:
    """A label, and beside it a value that wraps under itself."""
    label.truncate(indent, pad=True)
    value.expand_tabs(4)
    rows = value.wrap(out, max(out.width - indent, 20))
    print_lines(Text.assemble(" " * indent if number else label, row) for number, row in enumerate(rows))


def print_json(value: object) -> None:
    print(block(value).plain)


def note(message: str) -> None:
    """A remark for the person at the terminal, kept out of what a pipe receives."""
    err.print(block(message, "dim"), soft_wrap=True)


def complain(message: str) -> None:
    err.print(Text.assemble(("error: ", "bold red"), block(message)), soft_wrap=True)
