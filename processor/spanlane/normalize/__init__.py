"""One record in, one typed span out. Pure: nothing here looks at another span or does I/O on a record's behalf."""

from pathlib import Path

from xxhash import xxh32_intdigest

from spanlane.normalize.span import normalize

_SOURCES = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".toml"))

VERSION = xxh32_intdigest(b"".join(path.read_bytes() for path in _SOURCES))
"""Stored with each summary. It changes with this package, so a summary by another normalizer is never trusted."""

__all__ = ["VERSION", "normalize"]
