"""Plain aligned columns. Rich's own table takes seconds over a few thousand rows, and crops numbers to fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.text import Span, Text

from spanlane.cli.terminal import line, out, print_lines

GAP = 2


@dataclass
class Column:
    title: str
    cells: Sequence[Text]
    right: bool = False
    crop_to: int | None = None  # How narrow it may get when room is short. None: never cropped.

    @cached_property
    def lengths(self) -> list[int]:
        """How many terminal cells each of its cells takes."""
        return [len(cell) if cell.plain.isascii() else cell.cell_len for cell in self.cells]

    def widest(self) -> int:
        return max(line(self.title).cell_len, max(self.lengths, default=0))

    def narrowest(self) -> int:
        return self.widest() if self.crop_to is None else min(self.widest(), self.crop_to)


def fits(columns: Sequence[Column]) -> bool:
    return sum(column.narrowest() + GAP for column in columns) - GAP <= out.width


def print_table(columns: Sequence[Column]) -> None:
    print_lines(table_lines(columns))


def table_lines(columns: Sequence[Column]) -> Iterator[Text]:
    """The header, if any column has a title, and the rows."""
    widths = _widths(columns)
    if any(column.title for column in columns):
        titles = (line(column.title, "bold") for column in columns)
        yield _aligned([(title, title.cell_len) for title in titles], columns, widths)
    for row in zip(*(zip(column.cells, column.lengths, strict=True) for column in columns), strict=True):
        yield _aligned(row, columns, widths)


def _widths(columns: Sequence[Column]) -> list[int]:
    """Each column gets its least, then those that want more share what is left, the most modest first."""
    widths = [column.narrowest() for column in columns]
    spare = max(out.width - sum(widths) - GAP * (len(columns) - 1), 0)
    wants = sorted((column.widest() - widths[index], index) for index, column in enumerate(columns))
    for served, (wanted, index) in enumerate(wants):
        given = min(wanted, spare // (len(wants) - served))
        widths[index] += given
        spare -= given
    return widths


def _aligned(row: Sequence[tuple[Text, int]], columns: Sequence[Column], widths: Sequence[int]) -> Text:
    """Each cell comes with its length. The line is made in one go, since joining Rich's texts is slow."""
    plain, spans = "", list[Span]()
    for number, ((cell, length), column, width) in enumerate(zip(row, columns, widths, strict=True)):
        fitted = cell
        if length > width:
            fitted = cell.copy()
            fitted.truncate(width, overflow="ellipsis")
        padding = " " * (width - (length if fitted is cell else fitted.cell_len))
        plain += (" " * GAP if number else "") + (padding if column.right else "")
        if fitted.style:
            spans.append(Span(len(plain), len(plain) + len(fitted), fitted.style))
        spans += [span.move(len(plain)) for span in fitted.spans]
        plain += fitted.plain + ("" if column.right else padding)
    return Text(plain, spans=spans)
