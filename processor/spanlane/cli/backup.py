"""`spanlane backup` and `spanlane restore`. Each works beside its target, and renames the result into place."""

import os
import signal
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from spanlane.cli.terminal import CommandError, err, note

File = Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="The backup.")]


def backup(file: File) -> None:
    """Copy all that a running server has stored into one file."""
    from spanlane.features.backup.archive import BadBackup, verify

    if file.exists() and not file.is_file():
        raise CommandError(f"{file} is not a regular file, and a backup would replace it.")
    _tidy_up_on_sigterm()
    try:
        with tempfile.TemporaryDirectory(prefix=".spanlane-backup-", dir=file.parent) as folder:
            draft = Path(folder, "backup")
            draft.touch(0o600)
            with draft.open("r+b") as output, err.status("Backing up"):
                _download(output)
                verify(output)
                os.fsync(output.fileno())
            _publish(draft, file)
    except OSError as error:
        raise CommandError(f"can't write {file}: {error.strerror}") from error
    except BadBackup as error:
        raise CommandError(f"the server's answer {error}") from error
    note(f"Wrote {file}, {file.stat().st_size:,} bytes.")


def restore(
    file: File,
    data: Annotated[Path, typer.Option(metavar="DIR", help="The folder to make, or an empty one.")],
) -> None:
    """Make a new data folder from a backup. It needs no running server."""
    from spanlane.features.backup.archive import BadBackup, check_restorable, load
    from spanlane.store.engines.embedded import EmbeddedEngine
    from spanlane.store.engines.engine import StoreError

    _tidy_up_on_sigterm()
    try:
        with file.open("rb") as source, ExitStack() as undo, err.status("Restoring"):
            if data.exists() and any(data.iterdir()):
                raise CommandError(f"{data} is in use or not empty. Restore into a new folder.")
            check_restorable(source)
            with suppress(FileExistsError):
                data.mkdir(0o700)
                undo.callback(data.rmdir)
            # Inside it, because it may be a volume's mount point.
            with tempfile.TemporaryDirectory(prefix=".restoring-", dir=data) as folder:
                with closing(EmbeddedEngine(Path(folder))) as engine:
                    load(engine, source)
                _publish(Path(folder, "clickhouse"), data / "clickhouse")
            undo.pop_all()
    except BadBackup as error:
        raise CommandError(f"{file} {error}") from error
    except (OSError, StoreError) as error:
        raise CommandError(f"can't restore {file} into {data}: {error}") from error
    note(f"Restored into {data}. Give that folder to `spanlane serve --data`.")


def _download(output: BinaryIO) -> None:
    from spanlane.client.connection import Client

    with Client().download("backup", "/api/backup", 3600) as response:
        output.writelines(response.iter_bytes())
    output.flush()


def _publish(draft: Path, target: Path) -> None:
    draft.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _tidy_up_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
