"""`spanlane sql`."""

import json
import re
import sys
from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli.sql_output import defuse, is_text
from spanlane.cli.table import Column, fits, print_table
from spanlane.cli.terminal import CommandError, JsonFlag, block, line, note, out, print_field, print_json, safe
from spanlane.cli.units import counted

_TABLE = "JSONCompact"
_NUMERIC = re.compile(r"(Nullable\(|LowCardinality\()*(U?Int\d|Float|Decimal)")


def sql(
    query: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="ClickHouse SQL. Without it, or with -, standard input.")
    ] = None,
    format_: Annotated[
        str | None,
        typer.Option("--format", "-f", metavar="NAME", help="A ClickHouse output format, such as CSVWithNames."),
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Write a format's exact bytes to a pipe or file, with formulas and escapes.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a read-only query on the views, such as runs, steps and findings. `SHOW TABLES` lists them.

    For example: `spanlane sql "SELECT model, sum(cost_usd) FROM steps GROUP BY model"`
    """
    from spanlane.client.connection import Client

    if as_json and format_:
        raise typer.BadParameter("give either --json or --format")
    if query == "-" or (query is None and not sys.stdin.isatty()):
        try:
            query = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise CommandError(f"the query is not UTF-8: {error}") from error
    if not query or not query.strip():
        raise CommandError('no query. Try: spanlane sql "SHOW TABLES"')

    response = Client().request("POST", "/api/sql", json={"sql": query, "format": format_ or _TABLE})
    if format_ or response.headers.get("X-ClickHouse-Format") != _TABLE:  # The query's own FORMAT clause wins.
        if as_json:
            raise CommandError("--json needs a query without a FORMAT clause")
        _print_formatted(response.content, response.headers.get("X-ClickHouse-Format", format_ or ""), raw)
        return
    result = json.loads(response.content)
    meta, data = result["meta"], result["data"]
    if as_json:
        print_json([dict(zip((column["name"] for column in meta), row, strict=True)) for row in data])
    else:
        _print_rows(meta, data)
        note(counted(len(data), "row"))


def _print_formatted(body: bytes, format_name: str, raw: bool) -> None:
    if is_text(format_name) and not raw:
        body = defuse(body, format_name)
    if sys.stdout.isatty():
        sys.stdout.write(safe(body.decode(errors="replace")))
    else:
        sys.stdout.buffer.write(body)


def _cell(value: object) -> Text:
    if isinstance(value, str):  # Its spaces are kept: EXPLAIN draws with them.
        return block(value.replace("\n", "\\n").replace("\t", "\\t"))
    return Text("NULL", "dim") if value is None else line(value)


def _print_rows(meta: list[dict[str, str]], data: list[list[Any]]) -> None:
    lone_row = len(data) == 1  # There is room to show it whole.
    columns = [
        Column(
            column["name"],
            [_cell(row[index]) for row in data],
            right=bool(_NUMERIC.match(column["type"])),
            crop_to=None if lone_row or _NUMERIC.match(column["type"]) else 32,
        )
        for index, column in enumerate(meta)
    ]
    if fits(columns) and not (lone_row and any("\n" in str(value) for value in data[0])):
        print_table(columns)
        return
    indent = max(line(column.title).cell_len for column in columns) + 2
    for number, row in enumerate(data):
        if number:
            out.print()
        for column, value in zip(columns, row, strict=True):
            print_field(
                line(column.title, "bold"), block(value) if isinstance(value, str) else column.cells[number], indent
            )
