"""What a key looks like: `sl`, its role's initial, `_`, 40 random hex digits, and 8 of the CRC-32 of all before."""

import re
import secrets
import zlib

_SHAPE = re.compile("sl[iva]_[0-9a-f]{48}")


def _checksum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"


def new_key(role: str) -> str:
    body = f"sl{role[0]}_{secrets.token_hex(20)}"
    return body + _checksum(body)


def is_issued(key: str) -> bool:
    return bool(_SHAPE.fullmatch(key)) and _checksum(key[:-8]) == key[-8:]


def fault(key: str) -> str | None:
    """Why this can't be a key. The admin key of the server's environment may be any other printable text."""
    if not (key.isascii() and key.isprintable()):
        return "has characters that no key has"
    if re.search("sl[iva]_[0-9a-f]{8}|^sl[iva]_", key) and not is_issued(key):
        return "is mistyped or cut short: its checksum doesn't match"
    return None
