"""One record in, one typed span out. Pure: nothing here looks at another span or does I/O on a record's behalf."""

from pathlib import Path

from xxhash import xxh32_intdigest

from spanlane.normalize import mapping, resent_messages
from spanlane.normalize.convention import Convention
from spanlane.normalize.span import normalize

_SOURCES = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".toml"))

_OWN_VERSION = xxh32_intdigest(b"".join(path.read_bytes() for path in _SOURCES))

VERSION = _OWN_VERSION
"""Stored with each summary. It changes with this package and with the user's mapping, so a summary by another
normalizer is never trusted. Read it as `normalize.VERSION`: a copy made on import misses the mapping."""

__all__ = ["VERSION", "normalize", "use_mapping"]


def use_mapping(convention: Convention | None) -> None:
    """Each process calls this before it reads any record."""
    global VERSION
    mapping.install(convention)
    resent_messages.forget()
    VERSION = xxh32_intdigest(repr(convention).encode(), _OWN_VERSION) if convention else _OWN_VERSION
