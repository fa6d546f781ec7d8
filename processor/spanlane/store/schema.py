"""The tables, the views that users read, and the migrations between format versions."""

from importlib.resources import files

from spanlane.runs.model import PATIENCE_SECONDS
from spanlane.store.engine import Engine, StoreError

VERSION = 1
"""Version N is made by `sql/migration_N.sql`, whose statements are safe to run twice. Released ones never change."""

RECORDS, RUNS, WRITERS = "spanlane_store.records", "spanlane_store.runs", "spanlane_store.writers"

_DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"


def migrate(engine: Engine) -> None:
    """Bring a store of any earlier version, or none, up to this one. A newer store is left untouched."""
    found = stored_version(engine)
    if found > VERSION:
        raise StoreError(
            f"This store has format version {found}, and this spanlane reads up to {VERSION}. Upgrade spanlane."
        )
    for version in range(found + 1, VERSION + 1):
        _run(engine, f"migration_{version}")
        engine.execute(f"INSERT INTO spanlane_store.format SELECT {version}, now()")
    _run(engine, "views")


def stored_version(engine: Engine) -> int:
    if not engine.query("EXISTS spanlane_store.format")[0][0].as_py():
        return 0
    return int(engine.query("SELECT max(version) FROM spanlane_store.format")[0][0].as_py())


def _run(engine: Engine, name: str) -> None:
    text = files(__package__).joinpath(f"sql/{name}.sql").read_text(encoding="utf-8")
    for statement in text.format(durable=_DURABLE, patience=PATIENCE_SECONDS).split(";\n")[:-1]:
        engine.execute(statement)
