"""Read a message once, though it is sent again as a log record with every later model call.

Such a record's facts don't depend on its ids or times, so all its repeats share one `Facts`, which is never changed.
"""

from collections.abc import Callable

import msgspec
from xxhash import xxh3_128_digest

from spanlane.common.memo import Cache
from spanlane.normalize.content import ROLE_OF_EVENT, event_name
from spanlane.normalize.event_senders.sender import SENDER_OF_SCOPE
from spanlane.normalize.model import Facts
from spanlane.normalize.record import Record

_Key = tuple[bytes, bytes, bytes]

_SEED = hash(__name__) % (1 << 64)
"""Python salts this hash anew in each process, so senders do not know it."""
_FACTS_BYTES = 1500
_pack = msgspec.msgpack.Encoder().encode
_known: Cache[_Key, Facts] = Cache(16 << 20)


def key_of(log: Record) -> _Key | None:
    """All that the facts depend on, if this is a message of a prompt."""
    origin = log.origin
    if event_name(log) not in ROLE_OF_EVENT or SENDER_OF_SCOPE[origin.scope.name]:
        return None
    content = _pack((log.name, log.attributes, log.types, log.flags, log.dropped_attributes))
    return origin.resource_json, origin.scope_json, xxh3_128_digest(content, _SEED)


def facts_of(key: _Key, read: Callable[[], Facts]) -> Facts:
    if (facts := _known.get(key)) is None:
        facts = _known.older.get(key) or read()
        _known.keep(key, facts, _FACTS_BYTES + len(key[0]) + len(key[1]))
    return facts


def forget() -> None:
    _known.forget()
