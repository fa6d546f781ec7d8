"""Reads OTLP requests out of files, one at a time. `formats` converts what other tools write.

The Collector's file exporter writes JSON a request a line. With `format: proto` or `compression: zstd`, each request
follows its length in four big-endian bytes and is compressed alone; newer releases can compress the whole file instead.
"""

import codecs
import gzip
import io
import itertools
import json
import lzma
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from spanlane.cli.importing.formats import console, json_list, to_requests
from spanlane.otlp import wire
from spanlane.otlp.from_json import MAX_ITEMS, ResourceItems, check_items, repaired
from spanlane.otlp.from_protobuf import parse, scopes_of, signal_of
from spanlane.otlp.other_formats import check_empty
from spanlane.otlp.request import MAX_BYTES, TooLarge

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

JSON_KEYS = {"traces": "resourceSpans", "logs": "resourceLogs", "metrics": "resourceMetrics"}

_TOO_BIG = f"larger than the {MAX_BYTES >> 20} MiB that one request may have"
_GZIP, _ZSTD, _XZ = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX"
_UNREADABLE = {
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. OTLP files are UTF-8: save it as that",
    rb"PK\x03\x04": "a zip archive. Unpack it, and import its files",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it, and import its files",
    rb"BZh\d1AY": "compressed with bzip2. Unpack it first",
    rb"PAR1": "a Parquet file, which spanlane can't import",
}
"""By how the file starts."""
_NO_SCOPES = (
    "The console exporter doesn't print which instrumentation made a span. Some frameworks' runs are misread without "
    "that, and a call that two instrumentations traced may count twice. Sending OTLP avoids both."
)
_MAX_HELD = 10_000
_BROKEN_STREAM = (OSError, EOFError, zlib.error, zstd.ZstdError, lzma.LZMAError)
_REQUEST_START = re.compile(rb'\{\s*"resource_?(spans|logs|metrics)"', re.IGNORECASE)
_OPENS_LIST = re.compile(rb'(\{|\],)("resource(?:Spans|Logs)":\[)\r?\n')
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


@dataclass(frozen=True)
class Record:
    """One request. The bodies of records of one signal and encoding can be joined into a larger request."""

    place: str
    signal: str
    is_json: bool
    body: bytes  # For JSON, the items of the top-level list, without its brackets.
    items: int


@dataclass(frozen=True)
class Problem:
    place: str
    message: str


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, which is not a failure."""

    message: str


def read(file: io.BufferedIOBase) -> Iterator[Record | Problem | Notice]:
    """The file's requests, and a problem in place of each that can't be read."""
    try:
        head, stream = _peek(file)
        if head.startswith(_GZIP):
            head, stream = _peek(gzip.GzipFile(fileobj=stream))
        elif head.startswith(_ZSTD):
            head, stream = _peek(zstd.ZstdFile(stream))
        elif head.startswith(_XZ):
            head, stream = _peek(lzma.LZMAFile(stream))  # noqa: SIM115

        start = stream.peek()
        if reason := next((reason for mark, reason in _UNREADABLE.items() if re.match(mark, start)), None):
            yield Problem("", reason)
        elif head and head[0] < ord("\t"):  # No text starts so, and every length that we could take does.
            yield from _frames(stream)
        else:
            yield from _from_texts(_texts(stream))
    except TooLarge:
        yield Problem("", f"an item of its list is {_TOO_BIG}. The rest of the file is skipped")
    except _BROKEN_STREAM as error:
        yield Problem("", f"can't read to the end: {error}")


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe can't seek."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # One read at a time, so that what precedes a break in a compressed stream is still delivered.
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


def _peek(stream: io.BufferedIOBase) -> tuple[bytes, io.BufferedReader]:
    head = stream.read(4)
    with suppress(*_BROKEN_STREAM):  # The reader meets a break again, once it has used what came before.
        while len(head) < 512 and (more := stream.read1(512)):
            head += more
    return head, io.BufferedReader(_Rewound(head, stream), 1 << 18)


def _frames(stream: io.BufferedReader) -> Iterator[Record | Problem]:
    for number in itertools.count(1):
        place = f"record {number}"
        if not (prefix := stream.read(4)):
            return
        size = int.from_bytes(prefix, "big")
        if size > MAX_BYTES:
            yield Problem(place, f"{_TOO_BIG}, or not OTLP. The rest of the file is skipped")
            return
        body = stream.read(size)
        if len(prefix) < 4 or len(body) < size:
            yield Problem(place, "the file ends in the middle of it")
            return
        try:
            if body.startswith(_ZSTD):
                body = zstd.ZstdFile(io.BytesIO(body)).read(MAX_BYTES + 1)
            if len(body) > MAX_BYTES:
                yield Problem(place, _TOO_BIG)
            else:
                yield from _from_json(place, body) if body.startswith(b"{") else _from_protobuf(place, body)
        except TooLarge as error:
            yield Problem(place, str(error))
        except (DecodeError, EOFError, zstd.ZstdError) as error:
            yield Problem(place, f"not OTLP: {error}")


def _texts(stream: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Each JSON text with the number of its first line. The items of a list that starts the file come one by one."""
    first_line = 1
    if start := json_list.START.match(stream.peek()):
        reader = json_list.ListReader(stream, start)
        yield from reader.items()
        first_line, stream = reader.line, io.BufferedReader(_Rewound(bytes(reader.unread), stream))
    yield from _json_texts(console.joined(_unrolled(_lines(stream), first_line)))


def _from_texts(texts: Iterator[tuple[int, bytes]]) -> Iterator[Record | Problem | Notice]:
    """Beside a console exporter's records, other text is the program's own output. Anywhere else it is a problem.

    So problems are held back until the first record shows which kind of file this is.
    """
    held: list[Problem] = []
    is_console = is_other = False
    unlisted, failure = 0, None
    try:
        for number, text in texts:
            place, python = f"line {number}", console.RECORD_START.match(text)
            javascript = not (python or is_other) and console.JAVASCRIPT.search(text)
            if (python or javascript) and not is_console:
                is_console, held, unlisted = True, [], 0
                if python:
                    yield Notice(_NO_SCOPES)
            if javascript:
                yield Problem(place, "the output of JavaScript's console exporter, which cuts values short. Send OTLP")
                continue
            for each in _from_json(place, text, number):
                is_other = is_other or (isinstance(each, Record) and not is_console)
                is_telemetry = python or _REQUEST_START.match(text) or console.SPAN_CONTEXT.search(text)
                if is_other or is_telemetry or isinstance(each, Record):
                    yield from held
                    held.clear()
                    yield each
                elif not is_console and len(held) < _MAX_HELD:
                    held.append(each)
                elif not is_console:
                    unlisted += 1
    except (TooLarge, *_BROKEN_STREAM) as error:
        failure = error
    yield from held
    if unlisted:
        yield Problem("", f"{unlisted:,} more texts can't be read")
    if failure:
        raise failure


def _lines(stream: io.BufferedReader) -> Iterator[bytes]:
    """Lines, of which an overlong one is cut just past the limit."""
    while text := stream.readline(MAX_BYTES + 2):
        rest = text
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(1 << 20)
        yield text.removeprefix(codecs.BOM_UTF8)


def _unrolled(lines: Iterator[bytes], first_line: int) -> Iterator[tuple[int, bytes]]:
    """Numbered lines. An export is one document of any size, with whole resources on each line: each is a request."""
    opening, number = b"", 0
    for number, text in enumerate(lines, first_line):
        if (found := _OPENS_LIST.fullmatch(text)) and (found[1] == b"{") != bool(opening):
            opening = b"{" + found[2]
        elif not opening:
            yield number, text
        elif text.rstrip() == b"]}":
            opening = b""
        else:
            request = opening + text.rstrip().removesuffix(b",") + b"]}"
            try:
                if len(text) <= MAX_BYTES:
                    msgspec.json.decode(request, type=msgspec.Raw)
                yield number, request
            except (ValueError, RecursionError):  # Laid out in another way, so the rest is read as one request.
                yield from ((number - 1, opening + b"\n"), (number, text))
                opening = b""
    if opening:  # The file was cut short.
        yield number, opening


def _json_texts(lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """Each JSON text with the number of its first line: a line, or the lines up to where its brackets close."""
    pending, first, depth = bytearray(), 0, 0
    for number, text in lines:
        starts_request = _REQUEST_START.match(text) or console.RECORD_START.match(text)
        if starts_request and pending:  # The line before was cut short: don't let it swallow this one.
            yield first, bytes(pending)
            pending.clear()
        if starts_request and text[-64:].rstrip().endswith(b"}"):
            yield number, text
        elif pending or text.strip():
            if not pending:
                first, depth = number, 0
            if len(pending) <= MAX_BYTES:
                pending += text
            bare = _JSON_STRING.sub(b"", text)
            depth += bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")
            if depth <= 0:
                yield first, bytes(pending)
                pending.clear()
    if pending:
        yield first, bytes(pending)


def _from_json(place: str, text: bytes, first_line: int = 1) -> Sequence[Record | Problem]:
    if len(text) > MAX_BYTES:
        return [Problem(place, _TOO_BIG)]
    try:
        with suppress(ValueError):
            if records := _from_strict_json(place, text):
                return records
        check_items(text, MAX_ITEMS, "a request")
        document = json.loads(text.rstrip().decode("utf-8-sig", "replace"), strict=False)
        return [record for request in to_requests(document) for record in _from_request(place, request)]
    except json.JSONDecodeError as error:
        within = f"line {first_line + error.lineno - 1}, " if error.lineno > 1 else ""
        return [Problem(place, f"not JSON: {error.msg.removesuffix(' at')} at {within}column {error.colno}")]
    except TooLarge as error:
        return [Problem(place, str(error))]
    except (ValueError, RecursionError) as error:
        return [Problem(place, f"not an OTLP request: {error}")]


def _from_request(place: str, request: Any) -> list[Record]:
    text = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
    with suppress(ValueError):
        if records := _from_strict_json(place, text):
            return records
    strict = repaired(text)  # What the server would take, a file may hold too.
    if strict.startswith(b"{") and (records := _from_strict_json(place, strict)):
        return records
    check_empty(msgspec.json.decode(strict), suggest_import=False)
    return []


def _from_strict_json(place: str, text: bytes) -> list[Record]:
    request = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    records = []
    for signal, key in JSON_KEYS.items():
        if key in request and (resources := msgspec.json.decode(request[key], type=list[ResourceItems] | None)):
            items = sum(len(scope.items(signal)) for each in resources for scope in each.scopes(signal))
            if items or signal == "metrics":
                records.append(Record(place, signal, True, bytes(memoryview(request[key])[1:-1]), items))
    return records


def _from_protobuf(place: str, body: bytes) -> list[Record]:
    request = parse(wire.Request, body)
    signal = signal_of(request) or "logs"  # Only a log record may lack every field that tells the signals apart.
    items = sum(len(scope.items) for resource in request.resources for scope in scopes_of(resource))
    return [Record(place, signal, False, body, items)] if items else []
