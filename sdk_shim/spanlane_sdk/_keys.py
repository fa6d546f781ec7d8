"""Catch a key that can't be right, without asking the server."""

import re
import zlib


def checked(key: str) -> str:
    """The key without surrounding whitespace. No message repeats it."""
    key = key.strip()
    if not re.fullmatch("[!-~]*", key):
        raise ValueError("The spanlane API key has whitespace inside it, or characters that no key has.")
    intact = re.fullmatch("sl[iva]_[0-9a-f]{48}", key) and f"{zlib.crc32(key[:-8].encode()):08x}" == key[-8:]
    # Any other text may be the server's admin key.
    if re.search("sl[iva]_[0-9a-f]{8}|^sl[iva]_", key) and not intact:
        raise ValueError("The spanlane API key is mistyped or cut short: its checksum doesn't match.")
    return key
