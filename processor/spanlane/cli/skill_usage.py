"""`spanlane skills usage`."""

from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.runs import time_option
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import JsonFlag, block, line, note, print_field, print_json


def usage(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this skill.")] = None,
    since: Annotated[str | None, time_option("Calls since: 30m, 2h, 7d, or a date and time.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show who calls each version, how it goes, which apps declare it, and which are unused."""
    from spanlane.client.connection import Client

    found = Client().get("/api/skills/usage", name=name, since=since)
    if as_json:
        print_json(found)
        return
    if used := found["usage"]:
        print_table(
            [
                Column("SKILL", [_reference(each) for each in used], crop_to=20),
                Column("CALLS", [Text(units.count(each["calls"])) for each in used], right=True),
                Column("FAILED", [Text(units.count(each["failures"])) for each in used], right=True),
                Column("P50", [_duration(each["p50_ms"]) for each in used], right=True),
                Column("P95", [_duration(each["p95_ms"]) for each in used], right=True),
                Column("COST", [Text(units.total_cost(each)) for each in used], right=True),
                Column("LAST CALL", [Text(units.moment(each["last_called_at"], brief=True), "dim") for each in used]),
                Column("USED BY", [_users(each["users"]) for each in used], crop_to=10),
            ]
        )
    else:
        note("No calls. A span is one when it has the attribute agent.skill.")
    if declared := found["declared"]:
        print_table(
            [
                Column("SKILL", [line(f"{each['skill']}@{each['version']}", "cyan") for each in declared], crop_to=20),
                Column("DECLARED BY", [line(each["app"]) for each in declared], crop_to=12),
                Column("ENVIRONMENT", [line(each["environment"]) for each in declared], crop_to=12),
            ]
        )
    if found["unused"]:
        print_field(Text("Unused", "bold"), block(", ".join(found["unused"])), 8)


def _reference(version: dict[str, Any]) -> Text:
    reference = line("@".join(filter(None, (version["skill"], version["version"]))), "cyan")
    return reference if version["registered"] else Text.assemble(reference, (" (not registered)", "dim"))


def _duration(ms: float | None) -> Text:
    return Text(units.UNKNOWN if ms is None else units.duration(ms))


def _users(users: list[dict[str, Any]]) -> Text:
    return line(", ".join("/".join(filter(None, (user["app"], user["agent"]))) for user in users), width=100)
