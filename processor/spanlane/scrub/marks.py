"""What stands in a secret's place: the same mark for the same secret, and another for another.

A mark is a keyed hash, so nobody without the store's key can test a guess against it.
"""

import hashlib
import secrets

PATTERN = r"\[redacted(?::[0-9a-f]{12})?\]"
"""Format 1's mark has no hash."""

_key = secrets.token_bytes(32)
"""A process that opens no store keeps this one, and its marks match no others."""


def use_key(key: bytes) -> None:
    """Call this before the first record is scrubbed, since scrubbed attributes are cached."""
    global _key
    _key = key


def current_key() -> bytes:
    return _key


def mark(secret: bytes) -> str:
    return f"[redacted:{hashlib.blake2b(secret, key=_key, digest_size=6).hexdigest()}]"
