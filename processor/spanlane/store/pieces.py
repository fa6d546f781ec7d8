"""A record's long values as pieces: taking them out for storage, and putting them back."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from spanlane.normalize.record import Record
from spanlane.store.engines.engine import Engine, StoreError

PIECES = "spanlane_store.pieces"

_OWN = -1
"""In place of an event's index, this stands for the record's own attributes."""


class MissingPiece(StoreError):
    """A record uses a piece that is not stored."""


class Gap(NamedTuple):
    """A value that was stored as pieces, and so was read as empty."""

    attributes: dict[str, str]
    key: str
    ids: list[int]


def id_array(ids: Sequence[bytes]) -> pa.Array:
    return pa.Array.from_buffers(pa.uint64(), len(ids), [None, pa.py_buffer(b"".join(ids))])


def take_out(records: Sequence[Record], is_cut: Iterable[bool]) -> tuple[list[Record], dict[str, pa.Array]]:
    """The records with their cut values left empty, and the columns that list those values' pieces."""
    emptied: list[Record] = []
    own: list[list[Sequence[bytes]]] = []
    of_events: list[list[list[Sequence[bytes]]]] = []
    for record, cut_it in zip(records, is_cut, strict=True):
        ids: dict[int, dict[str, Sequence[bytes]]] = {}
        for cut in record.cuts if cut_it else ():
            ids.setdefault(cut.event, {})[cut.key] = cut.ids
        attributes, listed = _emptied(record.attributes, ids.pop(_OWN, {}))
        own.append(listed)
        of_events.append([])
        events = list(record.events)
        for index, event in enumerate(record.events if ids else ()):
            left, listed = _emptied(event.attributes, ids.get(index, {}))
            events[index] = replace(event, attributes=left)
            of_events[-1].append(listed)
        emptied.append(replace(record, attributes=attributes, events=events))
    return emptied, {"attribute_pieces": _nested(own, 2), "event_pieces": _nested(of_events, 3)}


def _emptied(texts: dict[str, str], ids: dict[str, Sequence[bytes]]) -> tuple[dict[str, str], list[Sequence[bytes]]]:
    if not ids:
        return texts, []
    return texts | dict.fromkeys(ids.keys() & texts.keys(), ""), [ids.get(key, ()) for key in texts]


def _nested(lists: Sequence[Sequence[object]], depth: int) -> pa.Array:
    offsets = pa.array([0, *accumulate(map(len, lists))], pa.int32())
    items: list = list(chain.from_iterable(lists))  # type: ignore[type-arg]
    return pa.ListArray.from_arrays(offsets, id_array(items) if depth == 1 else _nested(items, depth - 1))


def gaps(record: Record, own: list[list[int]], of_events: list[list[list[int]]]) -> list[Gap]:
    """The values that a record which was just read lacks, given its two columns of ids."""
    holders = [(record.attributes, own), *zip((event.attributes for event in record.events), of_events, strict=False)]
    return [Gap(texts, key, ids) for texts, lists in holders for key, ids in zip(texts, lists, strict=False) if ids]


def put_back(engine: Engine, runs: dict[tuple[str, str], list[Gap]]) -> None:
    """Fill the gaps, which are listed by tenant and trace id."""
    wanted = {piece_id for each in runs.values() for gap in each for piece_id in gap.ids}
    # As one text, because the engine is slow to parse a long array. A second thread would cost more than it saves.
    found = engine.query(
        f"SELECT tenant, trace_id, id, text FROM {PIECES} PREWHERE trace_id IN {{runs:Array(String)}} "
        "AND id IN (SELECT toUInt64(arrayJoin(splitByChar(',', {ids:String})))) SETTINGS max_threads = 1",
        {"runs": sorted({trace_id for _, trace_id in runs}), "ids": ",".join(map(str, wanted))},
    )
    texts: dict[tuple[str, str], dict[int, str]] = {key: {} for key in runs}
    for tenant, trace_id, piece_id, text in zip(*(column.to_pylist() for column in found.columns), strict=True):
        texts.setdefault((tenant, trace_id), {})[piece_id] = text
    for key, each in runs.items():
        text_of = texts[key].__getitem__
        try:
            for gap in each:
                gap.attributes[gap.key] = "".join(map(text_of, gap.ids))
        except KeyError:
            raise MissingPiece(f"Some of the text of run {key[1]} is missing from the store") from None
