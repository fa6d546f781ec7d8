"""Reads OTLP requests out of files, one at a time.

The Collector's file exporter writes JSON a request a line. With `format: proto` or `compression: zstd`, each request
follows its length in four big-endian bytes and is compressed alone; newer releases can compress the whole file instead.
"""

import codecs
import gzip
import io
import itertools
import json
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from spanlane.otlp import wire
from spanlane.otlp.from_json import ResourceItems, repaired
from spanlane.otlp.from_protobuf import parse, scopes_of, signal_of
from spanlane.otlp.other_formats import check_empty
from spanlane.otlp.request import MAX_BYTES, TooLarge

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

JSON_KEYS = {"traces": "resourceSpans", "logs": "resourceLogs", "metrics": "resourceMetrics"}

_TOO_BIG = f"larger than the {MAX_BYTES >> 20} MiB that one request may have"
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_BROKEN_STREAM = (OSError, EOFError, zlib.error, zstd.ZstdError)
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


def read(file: io.BufferedIOBase) -> Iterator[Record | Problem]:
    """The file's requests, and a problem in place of each that can't be read."""
    try:
        head, stream = _peek(file)
        if head.startswith(_GZIP):
            head, stream = _peek(gzip.GzipFile(fileobj=stream))
        elif head.startswith(_ZSTD):
            head, stream = _peek(zstd.ZstdFile(stream))

        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            yield Problem("", "UTF-16 text. OTLP files are UTF-8: save it as that")
        elif head and head[0] < ord("\t"):  # No text starts so, and every length that we could take does.
            yield from _frames(stream)
        else:
            for number, text in _json_texts(stream):
                yield from _from_json(f"line {number}", text, number)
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


def _lines(stream: io.BufferedReader) -> Iterator[bytes]:
    """Lines, of which an overlong one is cut just past the limit."""
    while text := stream.readline(MAX_BYTES + 2):
        rest = text
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(1 << 20)
        yield text.removeprefix(codecs.BOM_UTF8)


def _unrolled(lines: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Numbered lines. An export is one document of any size, with whole resources on each line: each is a request."""
    opening, number = b"", 0
    for number, text in enumerate(lines, 1):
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


def _json_texts(stream: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Each JSON text with the number of its first line: a line, or the lines up to where its brackets close."""
    pending, first, depth = bytearray(), 0, 0
    for number, text in _unrolled(_lines(stream)):
        starts_request = _REQUEST_START.match(text)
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
        strict = repaired(text.rstrip())  # What the server would take, a file may hold too.
        if strict.startswith(b"{") and (records := _from_strict_json(place, strict)):
            return records
        check_empty(msgspec.json.decode(strict))
        return []
    except json.JSONDecodeError as error:
        within = f"line {first_line + error.lineno - 1}, " if error.lineno > 1 else ""
        return [Problem(place, f"not JSON: {error.msg.removesuffix(' at')} at {within}column {error.colno}")]
    except TooLarge as error:
        return [Problem(place, str(error))]
    except (ValueError, RecursionError) as error:
        return [Problem(place, f"not an OTLP request: {error}")]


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
