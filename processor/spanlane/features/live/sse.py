"""Server-sent messages."""

import msgspec

from spanlane.runs.model import Instant

_encode = msgspec.json.Encoder(enc_hook=Instant.moment).encode
# JSON has the first two only as white space. The rest may be in its strings, and some clients break lines at them.
_BREAKS = [(b"\n", b" "), (b"\r", b" "), *((c.encode(), b"\\u%04x" % ord(c)) for c in "\x85\u2028\u2029")]


def message(value: object, name: str = "") -> bytes:
    """All of a message but its id."""
    data = _encode(value)
    for old, new in _BREAKS:
        data = data.replace(old, new)
    return b"%sdata: %s\n" % (f"event: {name}\n".encode() if name else b"", data)


def with_id(body: bytes, position: str) -> bytes:
    return b"id: %s\n%s\n" % (position.encode(), body)
