"""`spanlane changes`."""

from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli.compare import prompt_changes
from spanlane.cli.stats import print_figures
from spanlane.cli.terminal import JsonFlag, line, note, print_field, print_json, print_lines

_INDENT = 7


def changes(
    a: Annotated[
        str | None, typer.Option("--a", metavar="FILTER", help="The runs to compare with, such as release:1.4.")
    ] = None,
    b: Annotated[
        str | None, typer.Option("--b", metavar="FILTER", help="The runs to judge, such as release:1.5.")
    ] = None,
    within: Annotated[
        str | None, typer.Option("--filter", metavar="FILTER", help="Narrows both sides, such as 'app:shop since:7d'.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if B is worse than A.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say how two sets of runs differ. By default, they are the newest release and the one before."""
    from spanlane.client.connection import Client

    found = Client().get("/api/changes", a=a, b=b, filter=within)
    if as_json:
        print_json(found)
    else:
        _print(found)
    if check and found["worse"]:
        note("The check failed: B is worse than A.")
        raise typer.Exit(1)
    if check:
        note("The check passed: nothing got worse." if found["enough"] else "There was too little to check.")


def _print(found: dict[str, Any]) -> None:
    if found["a"] is not None:
        print_figures("", [(line(f"{side.upper()} {found[side]}", "cyan"), found["totals"][side]) for side in "ab"])
        print_lines([Text()])
    for difference in found["differences"]:
        print_field(Text("worse" if difference["worse"] else "", "bold red"), line(difference["text"]), _INDENT)
        print_lines([Text(" " * _INDENT) + line(difference["filter"], "dim")])
    if found["note"] or not found["differences"]:
        print_lines([line(found["note"] or "Nothing in the runs differs by more than chance.")])
    for prompt in found["prompts"]:
        print_lines([Text(), line(prompt["text"], "bold")])
        for label, text in prompt_changes(prompt["diff"]) if prompt["diff"] else ():
            print_field(Text("  ") + label, text, 26)
