"""`spanlane export`."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanlane.cli.show import find_run, hex_id
from spanlane.cli.terminal import CommandError, note, safe

if TYPE_CHECKING:
    import httpx


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its start.", callback=hex_id)],
    raw: Annotated[bool, typer.Option("--raw", help="Keep prompts, replies and all else. Needs an admin.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
) -> None:
    """Write a run as OTLP/JSON that `spanlane import` reads. Without --raw, only its structure is kept."""
    from spanlane.client.connection import Client

    client = Client()
    with client.download("export", f"/api/runs/{find_run(client, run)}/export", 300, raw=raw) as response:
        _write(response, output, raw)


def _write(response: "httpx.Response", output: Path | None, raw: bool) -> None:
    if output:
        try:
            with open(output, "wb", opener=partial(os.open, mode=0o600 if raw else 0o666)) as file:
                file.writelines(response.iter_bytes())
        except OSError as error:
            raise CommandError(f"can't write {output}: {error.strerror}") from error
        note(f"Wrote {output}, {'with all its content' if raw else 'redacted'}.")
    elif sys.stdout.isatty():
        for text in response.iter_lines():
            print(safe(text))
    else:
        sys.stdout.buffer.writelines(response.iter_bytes())
