"""Ask what a rerun should do about tools, which must never act by surprise."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Literal

import typer

from spanlane.cli.terminal import block, complain, err, line
from spanlane.cli.units import counted

Tools = Literal["recorded", "live"]
_SHOWN = 30
_CHOICES = """\
  --tools recorded  returns their recorded results. Only handoffs and tools that start an agent run
  --tools live      runs them on this machine, with the arguments that the model gave"""


def choose_tools(names: Iterable[str], given: Tools | None) -> Tools:
    """The choice given, or else the user's answer. `names` has a tool's name for each call of it."""
    if given:
        return given
    calls = Counter(names)
    rows = [f"  {line(name, width=60).plain}  ({counted(count, 'call')})" for name, count in calls.most_common(_SHOWN)]
    if len(calls) > _SHOWN:
        rows.append(f"  and {len(calls) - _SHOWN:,} more")
    heading = "The model asks for these tools:" if calls else "A live model may ask for tools."
    err.print(block("\n".join([heading, *rows, "", _CHOICES, ""])), soft_wrap=True)
    if not sys.stdin.isatty():
        complain("there is no terminal to ask on. Add --tools recorded or --tools live.")
        raise typer.Exit(2)
    while True:
        answer = typer.prompt("Tools (recorded, live)", default="recorded", err=True).strip().lower()
        if answer in ("recorded", "live"):
            return "live" if answer == "live" else "recorded"
