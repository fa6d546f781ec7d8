"""Plain aligned columns. Rich's own table takes seconds over a few thousand rows, and crops numbers to fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from spanlane.cli.terminal import line, out, print_lines

GAP = 2


@dataclass
class Column:
    title: str
    cells: Sequence[Text]
    right: bool = False
    crop_to: int | None = None  # How narrow it may get when room is short. None: never cropped.

    def widest(self) -> int:
        return max(cell.cell_len for cell in (line(self.title), *self.cells))

    def narrowest(self) -> int:
        return self.widest() if self.crop_to is None else min(self.widest(), self.crop_to)


def fits(columns: Sequence[Column]) -> bool:
    return sum(column.narrowest() + GAP for column in columns) - GAP <= out.width


def print_table(columns: Sequence[Column]) -> None:
    print_lines(table_lines(columns))


def table_lines(columns: Sequence[Column]) -> Iterator[Text]:
    """The header, if any column has a title, and the rows."""
    widths = _widths(columns)
    rows = list(zip(*(column.cells for column in columns), strict=True))
    if any(column.title for column in columns):
        rows.insert(0, tuple(line(column.title, "bold") for column in columns))
    return (Text(" " * GAP).join(_aligned(row, columns, widths)) for row in rows)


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


def _aligned(row: Sequence[Text], columns: Sequence[Column], widths: Sequence[int]) -> Iterator[Text]:
    for cell, column, width in zip(row, columns, widths, strict=True):
        fitted = cell.copy()
        fitted.truncate(width, overflow="ellipsis")
        padding = " " * (width - fitted.cell_len)
        yield Text.assemble(padding, fitted) if column.right else Text.assemble(fitted, padding)
