"""`spanlane stats`."""

from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import JsonFlag, line, note, print_json, print_lines

PARSING = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
"""A negated term starts with a minus. With any short option, `-model:haiku` would be read as holding that option."""

FilterTerms = Annotated[list[str] | None, typer.Argument(metavar="[FILTER]", help="Such as 'status:error since:24h'.")]


def joined_terms(context: typer.Context, terms: list[str] | None) -> str:
    """The filter of a command that is read with `PARSING`, which leaves unknown options among its terms."""
    for term in terms or ():
        if term == "-h":
            typer.echo(context.get_help())
            raise typer.Exit
        if term.startswith("--") or term in ("-n", "-f"):
            raise typer.BadParameter(f"there is no option {term}")
    return " ".join(terms or ())


def stats(
    context: typer.Context,
    terms: FilterTerms = None,
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="A row for each release, user, tool, meta.KEY or other field.")
    ] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="FIGURE", help="Such as -cost, -failure_rate or key. A minus is descending.")
    ] = None,
    every: Annotated[str | None, typer.Option(metavar="SPAN", help="A row for each 5m, 1h or 1d, or auto.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many groups.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """Total the runs that match a filter, by any field or over time."""
    from spanlane.client.connection import Client

    found = Client().get("/api/stats", filter=joined_terms(context, terms), by=by, sort=sort, every=every, limit=limit)
    if as_json:
        print_json(found)
        return
    if not found["totals"]["runs"]:
        note("No runs match.")
        return
    rows = [(_key(group), group) for group in found["groups"]]
    print_figures((by or "").upper(), [*rows, (Text("All runs", "bold"), found["totals"])])
    if found["series"]:
        print_lines([Text()])
        print_figures("FROM", [(Text(units.moment(bucket["since"])), bucket) for bucket in found["series"]])
    if found["more"]:
        note(f"These are the first {limit:,} groups. --limit shows more.")


def _key(group: dict[str, Any]) -> Text:
    if group["key"] is None:
        return Text("(none)", "dim")
    key = line(group["key"], "cyan")
    return Text("  ").join([key, line(group["title"])]) if group.get("title") else key


def print_figures(title: str, rows: list[tuple[Text, dict[str, Any]]]) -> None:
    labels, figures = zip(*rows, strict=True)
    cells = {
        "RUNS": [units.count(each["runs"]) for each in figures],
        "FAILED": [_failed(each) for each in figures],
        "USERS": [units.count(each["users"]) for each in figures],
        "COST": [units.total_cost(each) for each in figures],
        "TOKENS": [units.count(each["tokens"]) for each in figures],
        "P50": [units.duration(each["p50_ms"]) for each in figures],
        "P95": [units.duration(each["p95_ms"]) for each in figures],
    }
    columns = [Column(title, labels, crop_to=12)]
    columns += [Column(name, [Text(text) for text in texts], right=True) for name, texts in cells.items()]
    if any(each["scores"] for each in figures):
        means = [", ".join(f"{name} {mean:.3g}" for name, mean in each["scores"].items()) for each in figures]
        columns.append(Column("SCORES", [line(text or units.UNKNOWN) for text in means], crop_to=6))
    print_table(columns)


def _failed(figures: dict[str, Any]) -> str:
    failed = figures["failed"]
    return f"{failed:,} ({failed / figures['runs']:.1%})" if failed else "0"
