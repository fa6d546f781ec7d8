"""Get a run's recording from the server or from a file, and write that file."""

import codecs
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from spanlane.analysis.recording import Recording
from spanlane.analysis.recording_document import FORMAT, RecordingDocument, pack, unpack
from spanlane.client.errors import ClientError
from spanlane.scrub import scrub_text

if TYPE_CHECKING:
    from spanlane.client.connection import Client

MAX_BYTES = 256 << 20


class _Version(msgspec.Struct):
    spanlane_recording: int | None = None


def fetch(connection: "Client", run: str) -> Recording:
    """`run` is a run's whole id."""
    return _decode(connection.request("GET", f"/api/runs/{run}/recording").content, f"The recording of run {run}")


def load(path: Path | str) -> Recording:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ClientError(f"can't read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise ClientError(f"{path} is larger than {MAX_BYTES >> 20} MiB, which is the limit for a saved run.")
    return _decode(content.removeprefix(codecs.BOM_UTF8), str(path))


def save(recording: Recording, path: Path | str) -> Recording:
    """Return what the file holds. It is scrubbed again, since today's rules may know more than those that stored it."""
    content = scrub_text(msgspec.json.encode(pack(recording)).decode()).encode()
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(msgspec.json.format(content, indent=2) + b"\n")
    except OSError as error:
        raise ClientError(f"can't write {path}: {error.strerror}") from error
    return _decode(content, str(path))


def _decode(content: bytes, name: str) -> Recording:
    try:
        version = msgspec.json.decode(content, type=_Version).spanlane_recording
        if version == FORMAT:
            return unpack(msgspec.json.decode(content, type=RecordingDocument))
    except RecursionError as error:
        raise ClientError(f"{name} is nested too deeply to be a saved run.") from error
    except (msgspec.DecodeError, ValueError) as error:
        raise ClientError(f"{name} can't be read as a saved run, which is JSON in UTF-8: {error}") from error
    if version is None:
        raise ClientError(f"{name} is not a saved run. Make one with `spanlane rerun RUN --save FILE`.")
    raise ClientError(f"{name} has format {version}, and this spanlane reads format {FORMAT}. Upgrade spanlane.")
