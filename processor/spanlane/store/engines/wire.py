"""How values, rows and errors are spelled on their way to and from ClickHouse."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from spanlane.store.engines.engine import Params, StoreError

_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\0"})
_CHUNK_BYTES = 1 << 20
_CODE = re.compile(r"Code: (\d+)")
_QUOTED_OR_COMMENT = re.compile(r"""(['"`])(?:\\.|(?!\1)[^\\])*+\1?|(?:--|#)[^\n]*|/\*.*?(?:\*/|\Z)""", re.S)
_FORMAT = re.compile(r"\bFORMAT\s++(?!(?:ASC|DESC)\b)(\w++)(?=\s+SETTINGS\s|[\s;]*+\Z)", re.I)


def quote(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"


def quote_name(name: str) -> str:
    return "`" + name.translate(_ESCAPES).replace("`", "\\`") + "`"


def param_texts(params: Params | None) -> dict[str, str]:
    """ClickHouse reads a parameter as it would a tab-separated field."""
    return {name: param_text(value) for name, value in (params or {}).items()}


def param_text(value: str | int | float | list[str] | list[int]) -> str:
    if isinstance(value, list):
        return f"[{','.join(quote(item) if isinstance(item, str) else str(item) for item in value)}]"
    return str(int(value) if isinstance(value, bool) else value).translate(_ESCAPES)


def _format_clause(sql: str) -> re.Match[str] | None:
    return _FORMAT.search(_QUOTED_OR_COMMENT.sub(lambda found: " " * len(found[0]), sql))


def named_format(sql: str) -> str | None:
    """The format in a statement's own FORMAT clause."""
    clause = _format_clause(sql)
    return clause[1] if clause else None


def without_format(sql: str) -> str:
    clause = _format_clause(sql)
    return sql[: clause.start()] if clause else sql


def insert_statement(table: str, rows: pa.Table) -> str:
    """Naming the columns makes an unknown one an error, where ClickHouse would drop it silently."""
    return f"INSERT INTO {table} ({', '.join(map(quote_name, rows.column_names))})"


def to_arrow_stream(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    body: bytes = sink.getvalue().to_pybytes()
    return body


class _Chunks(io.RawIOBase):
    def __init__(self, send: Callable[[memoryview], object]) -> None:
        self._send = send

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view = memoryview(data)
        for first in range(0, len(view), _CHUNK_BYTES):
            self._send(view[first : first + _CHUNK_BYTES])
        return len(view)


def send_arrow_stream(rows: pa.Table, send: Callable[[memoryview], object]) -> None:
    """The same bytes as `to_arrow_stream`, a chunk at a time, so that large rows are never copied whole."""
    with (
        pa.BufferedOutputStream(pa.PythonFile(_Chunks(send), "w"), _CHUNK_BYTES) as sink,
        pa.ipc.new_stream(sink, rows.schema) as writer,
    ):
        writer.write_table(rows)


def from_arrow_stream(body: bytes) -> pa.Table:
    return pa.ipc.open_stream(body).read_all() if body else pa.table({})


def native_header(columns: Sequence[tuple[str, str]]) -> bytes:
    """A Native block that has these names and types, and no rows."""
    return _varint(len(columns)) + b"\0" + b"".join(native_string(name) + native_string(kind) for name, kind in columns)


def native_string(text: str) -> bytes:
    return _varint(len(text.encode())) + text.encode()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def store_error(message: str) -> StoreError:
    """The error in an engine's message, without whatever a client library put before it."""
    if found := _CODE.search(message):
        return StoreError(message[found.start() :].strip(), int(found[1]))
    return StoreError(message)
