"""The `spanlane` command. Each command imports what is slow only when it runs, so that all of them start fast."""

import io
import sys
from typing import Annotated, cast

import typer

from spanlane.cli.backup import backup, restore
from spanlane.cli.changes import changes
from spanlane.cli.compare import compare, diff
from spanlane.cli.demo import demo
from spanlane.cli.erase import erase
from spanlane.cli.export import export
from spanlane.cli.grafana import grafana
from spanlane.cli.handler_capture import debug
from spanlane.cli.handlers import handlers
from spanlane.cli.importing.command import import_files
from spanlane.cli.keys import apps, keys
from spanlane.cli.mcp import mcp
from spanlane.cli.open import open_run
from spanlane.cli.problems import problems
from spanlane.cli.rebuild import rebuild
from spanlane.cli.rerun import rerun
from spanlane.cli.runs import runs
from spanlane.cli.score import score
from spanlane.cli.serve import serve
from spanlane.cli.sessions import sessions
from spanlane.cli.show import show
from spanlane.cli.skill_tests import test
from spanlane.cli.skill_usage import usage
from spanlane.cli.skills import skills
from spanlane.cli.sql import sql
from spanlane.cli.stats import PARSING, stats
from spanlane.cli.tail import tail
from spanlane.cli.terminal import CommandError, complain
from spanlane.client.errors import ClientError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve)
app.command()(demo)
app.command()(runs)
app.command(context_settings=PARSING)(stats)
app.add_typer(problems, name="problems")
app.command()(changes)
app.command()(sessions)
app.command()(show)
app.command()(compare)
app.command()(diff)
app.command()(rerun)
app.command()(handlers)
app.command()(tail)
app.command()(score)
app.command()(debug)
app.command("open")(open_run)
app.command(context_settings={"ignore_unknown_options": True})(sql)  # A query may start with a -- comment.
app.command("import")(import_files)
app.command()(export)
app.command()(rebuild)
app.command()(erase)
app.command()(backup)
app.command()(restore)
skills.command()(test)
skills.command()(usage)
app.add_typer(skills, name="skills")
app.add_typer(keys, name="keys")
app.command()(apps)
app.command()(grafana)
app.command()(mcp)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spanlane {version('spanlane')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The debugger for AI agents: point an OpenTelemetry exporter at it and see what the agents did.

    Commands other than `serve` talk to the server at SPANLANE_URL (default http://127.0.0.1:4318),
    with the key in SPANLANE_API_KEY if it needs one.
    """


def main() -> None:
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # Recorded text is in any language.
    try:
        app(prog_name="spanlane")
    except (CommandError, ClientError) as error:
        complain(str(error))
        sys.exit(1)
