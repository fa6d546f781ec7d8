"""A process that prepares requests of spans on another core. It stores nothing, and ends when its socket closes."""

import dataclasses
import pickle
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec
import pyarrow as pa

from spanlane import normalize
from spanlane.common import memo
from spanlane.ingest import process
from spanlane.ingest.needs_records import has_cuts, needs_records
from spanlane.ingest.prepare import into_columns, prepare
from spanlane.normalize import mapping
from spanlane.normalize.model import Span
from spanlane.otlp.request import BadRequest
from spanlane.scrub import marks
from spanlane.store.arrival import Arrival

_SIZES = struct.Struct("QQ")
_PICKLED, _FORGET = b"pickled", b"forget"
_summaries = msgspec.msgpack.Decoder(tuple[list[str], list[Span], int]).decode


def _send(channel: socket.socket, head: bytes, body: bytes | pa.Buffer) -> None:
    channel.sendall(_SIZES.pack(len(head), len(body)) + head)
    channel.sendall(body)


def _exactly(channel: socket.socket, size: int) -> bytes:
    """In one call as a rule: after each, a thread must wait its turn for the interpreter."""
    data = b""
    while len(data) < size:
        if not (piece := channel.recv(size - len(data), socket.MSG_WAITALL)):
            raise ConnectionError("the other process has ended")
        data += piece
    return data


def _receive(channel: socket.socket) -> tuple[bytes, bytes]:
    head, body = _SIZES.unpack(_exactly(channel, _SIZES.size))
    return _exactly(channel, head), _exactly(channel, body)


class DecoderProcess:
    """The server's end. Its methods block."""

    def __init__(self) -> None:
        self._asking = threading.Lock()
        self._channel, theirs = socket.socketpair()
        with theirs:
            # -P, so that a file in the working folder can't stand in for a module.
            self._process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=theirs.fileno())
        try:
            # The mapping itself is sent, since its file may have changed since the server read it.
            self._ask(marks.current_key(), pickle.dumps(mapping.current()))
        except OSError:
            self.close()
            raise
        memo.register(self)

    def prepare(self, body: bytes, is_json: bool, tenant: str) -> tuple[Arrival, int] | None:
        """None for a request that the server must read itself."""
        head, rows = self._ask(b"json" * is_json, body)
        if not head:
            return None
        if head == _PICKLED:
            arrival, rejected = pickle.loads(rows)
            return dataclasses.replace(arrival, tenant=tenant), rejected
        trace_ids, spans, rejected = _summaries(head)
        return Arrival(tenant, trace_ids, spans, len(body), [], pa.ipc.open_stream(rows).read_all()), rejected

    def forget(self) -> None:
        """Empty the process's caches, once it has answered any request that it is reading."""
        with suppress(OSError):  # A process that has ended holds nothing.
            self._ask(_FORGET, b"")

    def close(self) -> None:
        self._channel.close()
        self._process.kill()
        self._process.wait()

    def _ask(self, head: bytes, body: bytes) -> tuple[bytes, bytes]:
        with self._asking:
            _send(self._channel, head, body)
            return _receive(self._channel)


def _answer(head: bytes, body: bytes) -> tuple[bytes, bytes | pa.Buffer]:
    if head == _FORGET:
        memo.forget_all()
        return b"", b""
    try:
        arrival, rejected = prepare(body, "traces", bool(head), "")
    except BadRequest:
        return b"", b""
    if has_cuts(arrival):
        return _PICKLED, pickle.dumps((arrival, rejected), pickle.HIGHEST_PROTOCOL)
    if not needs_records(arrival):
        into_columns(arrival)
    if (table := arrival.columns) is None:
        return b"", b""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return msgspec.msgpack.encode((arrival.trace_ids, arrival.spans, rejected)), sink.getvalue()


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):  # They may reach the whole group, while the server still drains.
        signal.signal(number, signal.SIG_IGN)
    process.set_up()
    with socket.socket(fileno=0) as server, suppress(ConnectionError):
        key, pickled_mapping = _receive(server)
        marks.use_key(key)
        normalize.use_mapping(pickle.loads(pickled_mapping))
        _send(server, b"", b"")
        while True:
            _send(server, *_answer(*_receive(server)))
