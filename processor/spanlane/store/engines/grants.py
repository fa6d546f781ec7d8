"""What a ClickHouse server demands of spanlane's account beyond its own two databases."""

from spanlane.store.engines.engine import Engine, StoreError

_ACCESS_DENIED = 497


def check_grants(engine: Engine) -> None:
    """Without this grant all would seem to work, while erased rows stayed on the server's disk."""
    try:
        engine.query("SELECT database, table FROM system.parts WHERE database = 'spanlane_store' LIMIT 1")
    except StoreError as error:
        if error.code != _ACCESS_DENIED:
            raise
        raise StoreError(
            "spanlane's ClickHouse account may not read system.parts, which it needs to take erased and expired runs "
            "off the disk. Run GRANT SELECT ON system.parts TO that account, or use today's "
            "deploy/clickhouse-users.xml.",
            error.code,
        ) from error
