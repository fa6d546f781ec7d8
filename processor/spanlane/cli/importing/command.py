"""`spanlane import`."""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanlane.cli.terminal import CommandError, JsonFlag, complain, err, line, note, print_json
from spanlane.cli.units import counted, duration
from spanlane.client.errors import ClientError

if TYPE_CHECKING:
    from rich.progress import Progress

    from spanlane.cli.importing.upload import Outcome
    from spanlane.client.connection import Client

_MAX_LISTED = 20


def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files of traces or logs, or - for standard input.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Send files of traces and logs to the server.

    Reads OTLP as JSON or length-prefixed protobuf, Jaeger's and Tempo's JSON, and the output of Python's console
    exporter, plain or compressed with gzip, zstd or xz.
    What can't be read is named, and the rest is imported. Importing a file twice does no harm.
    """
    from spanlane.cli.importing.otlp_files import Notice
    from spanlane.cli.importing.upload import NOUNS, Skipped, Stored
    from spanlane.client.connection import Client

    client = Client()
    started = time.monotonic()
    stored: Counter[str] = Counter()
    skipped = problems = 0
    listed = []
    with _progress_bar() as progress:
        for path in files:
            name, problems_before = "stdin" if str(path) == "-" else str(path), problems
            try:
                for outcome in _import(client, path, progress):
                    if isinstance(outcome, Stored):
                        stored[outcome.signal] += outcome.items
                    elif isinstance(outcome, Skipped):
                        skipped += 1
                    elif isinstance(outcome, Notice):
                        note(outcome.message)
                    else:
                        problems += 1
                        if problems - problems_before <= _MAX_LISTED:
                            listed.append({"file": name, "place": outcome.place, "message": outcome.message})
                            complain(f"{', '.join(filter(None, [name, outcome.place]))}: {outcome.message}")
            except (CommandError, ClientError) as error:
                if not stored:
                    raise
                raise CommandError(f"{error}\nStopped in {name}. It is safe to run the same import again.") from error
            if (unlisted := problems - problems_before - _MAX_LISTED) > 0:
                complain(f"{name}: and {unlisted:,} more")

    if skipped:
        note(f"Skipped {counted(skipped, 'request')} of metrics: spanlane stores traces and logs.")
    if not (problems or stored.total()):
        complain("found no span or log record to import")
    if as_json:
        totals = {"spans": stored["traces"], "log_records": stored["logs"], "skipped_metrics_requests": skipped}
        print_json({**totals, "problem_count": problems, "problems": listed})
    else:
        amounts = " and ".join(counted(stored[signal], noun) for signal, noun in NOUNS.items() if stored[signal])
        took = duration((time.monotonic() - started) * 1000)
        summary = f"Imported {amounts} in {took}" if amounts else "Imported nothing"
        print(summary + (f", with {counted(problems, 'problem')}." if problems else "."))
    if problems or not stored.total():
        raise typer.Exit(1)


def _import(client: "Client", path: Path, progress: "Progress") -> Iterator["Outcome"]:
    from spanlane.cli.importing.otlp_files import Problem, read
    from spanlane.cli.importing.upload import upload

    try:
        with open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
            # A pipe has no size and no position, so its bar only shows that work goes on.
            size = os.fstat(file.fileno()).st_size if file.seekable() else None
            task = progress.add_task(line(path.name, width=30).plain, total=size)
            for outcome in upload(client, read(file)):
                if size:
                    progress.update(task, completed=file.tell())
                yield outcome
            progress.remove_task(task)
    except OSError as error:
        yield Problem("", error.strerror or str(error))


def _progress_bar() -> "Progress":
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    )
