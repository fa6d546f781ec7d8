"""One record in, one typed span out. Pure: nothing here looks at another span or does I/O on a record's behalf."""

from pathlib import Path

from xxhash import xxh32_intdigest

from spanlane.normalize.span import normalize

VERSION = xxh32_intdigest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
"""Stored with each summary. It changes with this package, so a summary by another normalizer is never trusted."""

__all__ = ["VERSION", "normalize"]
