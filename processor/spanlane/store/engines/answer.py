"""Answer one user's statement on a confined chDB connection, as a ClickHouse server would."""

from collections.abc import Mapping
from typing import Any

from spanlane.store.engines import wire
from spanlane.store.engines.confinement import MAX_RESULT_BYTES
from spanlane.store.engines.engine import SqlResult, StoreError

_SELECTS = ("SELECT", "WITH", "(")
_OTHER_READS = ("SHOW", "DESCRIBE", "EXISTS", "EXPLAIN")
_JOINABLE = {"native", "tabseparated", "tsv", "csv", "jsoneachrow", "jsoncompacteachrow", "rowbinary"}
"""Formats with no header or footer."""
_PYTHON_OBJECTS = {"arrowtable", "dataframe", "datastore", "polars"}
"""chDB takes these for formats, but they are not bytes."""


def answer(
    reader: Any, sql: str, default_format: str, params: Mapping[str, str], settings: Mapping[str, str]
) -> SqlResult:
    # chDB would run a whole script, each statement with limits of its own. This parses exactly one.
    parsed = reader.query("SELECT formatQuerySingleLine({sql:String})", "RawBLOB", wire.param_texts({"sql": sql}))
    canonical = parsed.bytes().decode(errors="replace")
    # Grants refuse writes too, but less clearly, and would let one user KILL another's query.
    if not canonical.startswith(_SELECTS + _OTHER_READS):
        raise StoreError("SQL is read-only here: send one SELECT, SHOW, DESCRIBE, EXISTS or EXPLAIN.", 164)
    output_format = wire.named_format(canonical) or default_format
    if {output_format.lower(), default_format.lower()} & _PYTHON_OBJECTS:
        raise StoreError(f"Unknown format {output_format}", 73)
    for name, value in settings.items():
        if not name.isidentifier():
            raise StoreError(f"Unknown setting {name!r}", 115)
        reader.query(f"SET {name} = {wire.quote(value)}")

    if canonical.startswith(_SELECTS):
        pieces, rows_read = _pieces(reader, sql, output_format, params)
        # Each piece is a whole document, without totals. What cannot be put together is asked for again, in one.
        if pieces and (len(pieces) == 1 or output_format.lower() in _JOINABLE) and " WITH TOTALS" not in canonical:
            return SqlResult(b"".join(pieces), output_format, rows_read)
        if not pieces and output_format.lower() == "native":
            # chDB sends nothing at all, and drivers would see no columns.
            described = reader.query(f"DESCRIBE ({wire.without_format(canonical)})", "ArrowStream", dict(params))
            columns = [(row["name"], row["type"]) for row in wire.from_arrow_stream(described.bytes()).to_pylist()]
            return SqlResult(wire.native_header(columns), output_format)
        del pieces
    whole = reader.query(sql, output_format, dict(params))
    return SqlResult(whole.bytes(), output_format, whole.storage_rows_read())


def _pieces(reader: Any, sql: str, output_format: str, params: Mapping[str, str]) -> tuple[list[bytes], int]:
    """The engine's limits count a result before it is formatted, and JSON can be many times larger."""
    pieces: list[bytes] = []
    size = rows_read = 0
    with reader.send_query(sql, output_format, dict(params)) as stream:
        for piece in stream:
            size += piece.size()
            if size > MAX_RESULT_BYTES:
                raise StoreError(f"The result is over {MAX_RESULT_BYTES >> 20} MiB. Add a LIMIT.", 396)
            pieces.append(piece.bytes())
            rows_read += piece.storage_rows_read()
    return pieces, rows_read
