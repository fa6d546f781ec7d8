"""How much is captured, and the forms that say where something was left out."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec


@dataclass(frozen=True)
class Limits:
    steps: int
    field_chars: int
    run_bytes: int
    captures: int


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def fit(text: str, field_chars: int, room: int) -> tuple[str, int]:
    """A snapshot as it may be stored, and how much of the run's `room` that takes."""
    try:
        value = msgspec.json.decode(text, type=dict)
        cut = _cut(value, field_chars)
        kept = text.encode() if cut == value else msgspec.json.encode(cut)
    except (msgspec.DecodeError, RecursionError):  # Not an object, or cut short by an exporter's own limit.
        value, kept = {}, msgspec.json.encode({"text": _cut(text, field_chars)})
    if "$omitted" in value:
        digest = str(value.get("hash", ""))[:128]
    elif len(kept) <= room:
        return kept.decode(), len(kept)
    else:
        digest = _hash(msgspec.json.encode(value or text, order="sorted").decode())
    return msgspec.json.encode({"$omitted": "size", "hash": digest}).decode(), 0


def _cut(value: Any, limit: int) -> Any:
    match value:
        case str() if len(value) > limit:
            return {"$cut": value[:limit], "length": len(value), "hash": _hash(value)}
        case {"$cut": str(start), "length": int(length), "hash": str(digest)}:
            return {"$cut": start[:limit], "length": length, "hash": digest}
        case dict():
            return {key: _cut(item, limit) for key, item in value.items()}
        case list():
            return [_cut(item, limit) for item in value]
    return value
