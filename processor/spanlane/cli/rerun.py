"""`spanlane rerun`: its options, and the rerun of one run."""

import json
import os
import shlex
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanlane.cli.rerun_input import Tools, choose_tools
from spanlane.cli.show import find_run, hex_id
from spanlane.cli.terminal import CommandError, JsonFlag, block, note, print_json, safe

if TYPE_CHECKING:
    from spanlane.analysis.recording import Recording
    from spanlane.client.connection import Client
    from spanlane.rerun.program import Options, Result

_DEFAULT_LIMIT = 20


def rerun(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RUN -- COMMAND...", help="A run's id, the start of it or a saved file, and then your program."
        ),
    ] = None,
    tools: Annotated[
        Tools | None, typer.Option(help="Return the tools' recorded results, or run them. Without it, you are asked.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Go on against the real model at a divergence.")] = False,
    live_from: Annotated[
        str | None, typer.Option(metavar="STEP", callback=hex_id, help="Use the real model from this model call on.")
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Only run the stand-in, until Ctrl-C.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The stand-in's port. 0 takes a free one.")] = 0,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the run in this file, and print a test that uses it.")
    ] = None,
    runs: Annotated[
        str | None, typer.Option("--filter", "-f", metavar="FILTER", help="In place of RUN, every run that passes.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", min=1, max=1000, help=f"With --filter, the most runs: {_DEFAULT_LIMIT} if unset."
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --filter, don't ask before going live.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run your program against a run's recorded replies, and say where it first differs.

    For example: `spanlane rerun 14e87a2e --tools recorded -- python app.py`
    """
    words = words or []
    if runs is not None:
        from spanlane.cli.rerun_many import rerun_many

        _forbid("with --filter", serve=serve, save=save, live_from=live_from, port=port)
        _check_command(words)
        rerun_many(runs, limit or _DEFAULT_LIMIT, words, tools, live, yes, as_json)
        return

    _forbid("without --filter", limit=limit)
    if not words:
        raise typer.BadParameter("name a run or a saved file, as in: spanlane rerun RUN -- python app.py")
    name, *command = words
    if serve and command:
        raise typer.BadParameter("--serve starts no program, so give it or a command, and not both")
    only_saves = save is not None and not (command or serve)
    if only_saves:
        _forbid("with only --save", live=live, live_from=live_from, port=port)
    recording, client = _open(name)
    if not (only_saves or serve):
        _check_command(command)

    from spanlane.cli import rerun_report
    from spanlane.rerun import program
    from spanlane.rerun.fork import Fork

    program.check(recording)
    for warning in recording.warnings:
        note(warning)
    if save:
        _save(recording, save, as_json, only_saves)
    if only_saves:
        return
    if recording.every_tool:
        tools = choose_tools((tool.name for tool in recording.every_tool), tools)
    fork = Fork(recording, live_from, tools) if live or live_from else None
    rerun_report.print_start(recording, tools, fork)
    options = program.Options(tools, fork, port, output=sys.stderr if as_json else None)
    result = _serve(recording, options, as_json) if serve else program.run_once(recording, command, options)
    rerun_report.report(recording, result, fork, client, as_json, one_line=serve)
    raise typer.Exit(0 if result.passed else 1)


def _forbid(case: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise typer.BadParameter(f"--{name.replace('_', '-')} can't be used {case}")


def _check_command(command: list[str]) -> None:
    if not command:
        raise typer.BadParameter("give your program after --, as in: spanlane rerun RUN -- python app.py")
    if not shutil.which(command[0]):
        raise CommandError(f"can't start {command[0]}: it is not a program, or not on the PATH")


def _open(name: str) -> "tuple[Recording, Client | None]":
    """The recording, and the server that gave it. A saved file needs none."""
    from spanlane.client.connection import Client
    from spanlane.rerun import saved

    if os.path.exists(name) and not os.path.isdir(name):
        return saved.load(name), None
    try:
        prefix = hex_id(name)
    except typer.BadParameter:
        raise CommandError(f"{name} is neither a run's id nor a file. Name one before -- and your program.") from None
    client = Client()
    return saved.fetch(client, find_run(client, prefix)), client


def _save(recording: "Recording", path: Path, as_json: bool, only_saves: bool) -> None:
    from spanlane.rerun import saved
    from spanlane.rerun.paste import test_to_paste

    test = test_to_paste(saved.save(recording, path), path)
    note(f"Wrote {path}. Credentials are scrubbed, but it holds your users' words: read it before you commit it.")
    if not only_saves:
        note(test)
    elif as_json:
        print_json({"file": str(path), "test": test})
    else:
        print(block(test.rstrip()).plain)


def _serve(recording: "Recording", options: "Options", as_json: bool) -> "Result":
    from spanlane.rerun import process, program

    stopped = threading.Event()
    handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), lambda _: stopped.set())
    with process.handling(handlers), program.serving(recording, options) as served:
        note("Start your program with these variables. When it is done, press Ctrl-C here for the result.")
        variables, with_key = served.environment
        if as_json:
            print(safe(json.dumps({"environment": variables, "append_api_key": with_key})), flush=True)
        else:
            print("\n".join(_export(name, value, name in with_key) for name, value in variables.items()), flush=True)
        stopped.wait()
        return served.result()


def _export(name: str, value: str, with_key: bool) -> str:
    """A line for a shell. The input is a user's text, so the shell reads it from its file and never parses it.

    The API key is not printed: the shell takes it from its own variable.
    """
    from spanlane.rerun.marks import API_KEY
    from spanlane.rerun.variables import INPUT, INPUT_FILE

    if name == INPUT:
        return f'export {name}="$(cat "${INPUT_FILE}")"'
    return safe(f"export {name}={shlex.quote(value)}") + (f'"${API_KEY}"' if with_key else "")
