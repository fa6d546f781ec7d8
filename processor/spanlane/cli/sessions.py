"""`spanlane sessions`."""

from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.runs import FilterOption
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import JsonFlag, block, line, note, print_field, print_json, print_lines


def sessions(
    session: Annotated[str | None, typer.Argument(metavar="[SESSION]", help="Read this one as a conversation.")] = None,
    filter_: FilterOption = None,
    app: Annotated[str | None, typer.Option(metavar="NAME", help="Only this app's runs.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=1000, metavar="N", help="How many sessions, or runs of one.")
    ] = 20,
    as_json: JsonFlag = False,
) -> None:
    """List sessions with their totals, or read one."""
    from spanlane.client.connection import Client

    # Dots too, or an id of ".." would be taken for a step up the path.
    path = f"/{quote(session, safe='').replace('.', '%2E')}" if session else ""
    found = Client().get(f"/api/sessions{path}", filter=filter_, app=app, limit=limit)
    if as_json:
        print_json(found)
    elif session:
        _print_totals([found])
        for run in reversed(found["runs"]):
            _print_turn(run)
    elif found["sessions"]:
        _print_totals(found["sessions"])
    elif filter_:
        note("No session has a run that matches.")
    else:
        note("No sessions. A run joins one when a span has session.id or gen_ai.conversation.id.")
    if found["next"] and not as_json:
        note("These are the newest. For more, raise --limit.")


def _print_totals(found: list[dict[str, Any]]) -> None:
    print_table(
        [
            Column("SESSION", [line(each["id"], "cyan") for each in found]),
            Column("LAST RUN", [Text(units.moment(each["last_run_at"], brief=True), "dim") for each in found]),
            Column("APP", [line(", ".join(each["apps"]), width=40) for each in found], crop_to=10),
            Column("RUNS", [Text(units.count(each["run_count"])) for each in found], right=True),
            Column("FAILED", [Text(units.count(each["failed_runs"])) for each in found], right=True),
            Column("TOKENS", [Text(units.tokens(s["input_tokens"], s["output_tokens"])) for s in found], right=True),
            Column("COST", [Text(units.total_cost(each)) for each in found], right=True),
            Column("INPUT", [line(each["input_summary"] or units.UNKNOWN, width=100) for each in found], crop_to=10),
        ]
    )


def _print_turn(run: dict[str, Any]) -> None:
    when = (units.moment(run["started_at"], brief=True), "dim")
    print_lines([Text(), Text.assemble((run["id"][:8], "cyan"), "  ", when, "  ", units.status(run["status"]))])
    for label, field in (("Input", "input_summary"), ("Output", "output_summary"), ("Error", "error")):
        if run[field]:
            print_field(Text(label, "bold"), block(run[field]), 8)
