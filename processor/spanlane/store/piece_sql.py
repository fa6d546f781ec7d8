"""SQL that reads whole values from rows of the records table, where some are stored as pieces."""

from typing import NamedTuple

from spanlane.store.engines.engine import Engine

ALL_IDS = "arrayConcat(arrayFlatten(attribute_pieces), arrayFlatten(event_pieces))"
"""The ids of all the pieces that a record uses."""
IS_CUT = "(notEmpty(attribute_pieces) OR notEmpty(event_pieces))"

_BLOCK_ROWS, _BLOCK_BYTES = 1024, 4 << 20
_EVENTS = "JSONExtract(events, 'Array(Tuple(time Int64, name String, attributes Map(String, String)))')"
_EVENT_MAPS = f"arrayMap(event -> event.3, {_EVENTS})"


class Clauses(NamedTuple):
    """For `SELECT {attributes}, {event_attributes} FROM records {spaced} WHERE {first_copy} {settings}`.

    A block of records is small as it is stored, and may be gigabytes once it is whole. The engine limits a block only
    by its rows, so `spaced` repeats each record in proportion to its size, and `first_copy` drops the repeats.
    """

    attributes: str = "attributes"
    event_attributes: str = _EVENT_MAPS
    spaced: str = ""
    first_copy: str = "1"
    settings: str = ""


def are_kept(engine: Engine) -> bool:
    """Only the embedded store keeps pieces. On a server, the dictionary that finds them would need an account."""
    return not engine.peers.possible


def clauses(has_pieces: bool, wanted: str = "1") -> Clauses:
    """`wanted` is a condition on an attribute's `key`. The others are not looked up, and so may be left empty."""
    if not has_pieces:
        return Clauses()
    copies = f"least(1 + intDiv(size, {_BLOCK_BYTES // _BLOCK_ROWS}), {_BLOCK_ROWS})"
    return Clauses(
        attributes=f"CAST({_whole('attributes', 'attribute_pieces', wanted)} AS Map(LowCardinality(String), String))",
        event_attributes=f"arrayMap((texts, lists) -> {_whole('texts', 'lists', wanted)}, "
        f"{_EVENT_MAPS}, arrayResize(event_pieces, length({_EVENT_MAPS})))",
        spaced=f"ARRAY JOIN range(if({IS_CUT}, {copies}, 1)) AS copy",
        first_copy="copy + ignore(trace_id) = 0",
        settings=f"SETTINGS max_block_size = {_BLOCK_ROWS}",
    )


def whole_records(columns: str, where: str, wanted: str = "1") -> str:
    """A query of the embedded store for these columns, then `attributes`, and `events` with only their attributes."""
    whole = clauses(True, wanted)
    return (
        f"SELECT {columns}, whole_attributes AS attributes, "
        "toJSONString(arrayMap(texts -> map('attributes', texts), whole_events)) AS events "
        f"FROM (SELECT {columns}, {whole.attributes} AS whole_attributes, {whole.event_attributes} AS whole_events "
        f"FROM spanlane_store.records {whole.spaced} WHERE {where} AND {whole.first_copy} {whole.settings})"
    )


def _whole(texts: str, lists: str, wanted: str) -> str:
    """Adding `copy`, which is 0, keeps the look-up after the spacing. The cast fails for a piece that is missing."""
    found = "dictGetOrNull('spanlane_lookup.pieces', 'text', concat(trace_id, toString(piece + copy)))"
    joined = f"arrayStringConcat(arrayMap(piece -> CAST({found} AS String), if({wanted}, ids, [])))"
    return (
        f"mapFromArrays(mapKeys({texts}), arrayMap((key, text, ids) -> concat(text, {joined}), "
        f"mapKeys({texts}), mapValues({texts}), arrayResize({lists}, length({texts}))))"
    )
