"""The store's own key for the scrubber's marks, which the first process to open the store makes."""

import secrets

from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.records import rows

_TABLE = "spanlane_store.scrub_key"


def load(engine: Engine) -> bytes:
    if not (key := _stored(engine)):
        engine.execute(
            f"INSERT INTO {_TABLE} SETTINGS insert_deduplicate = 1, insert_deduplication_token = 'scrub_key' "
            f"VALUES ('{secrets.token_hex(32)}')"
        )
        if not (key := _stored(engine)):
            raise StoreError(f"The key that was written to {_TABLE} can't be read yet. Start spanlane again.")
    return key


def _stored(engine: Engine) -> bytes | None:
    found = rows(engine.query(f"SELECT key FROM {_TABLE} ORDER BY key LIMIT 1"))
    return next((bytes.fromhex(key) for (key,) in found), None)
