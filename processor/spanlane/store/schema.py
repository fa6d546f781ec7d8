"""The tables, the views that users read, and the migrations between format versions."""

import re
from collections.abc import Collection
from importlib.resources import files

from spanlane.common.finding_kinds import ABOUT_THE_AGENT
from spanlane.runs.model import INCOMPLETE, PATIENCE_SECONDS, RUNNING
from spanlane.store import piece_sql
from spanlane.store.engines import wire
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.engines.retry import retrying
from spanlane.store.problem_states import OCCURRED, state_of

VERSION = 2
"""Version N is made by `sql/migration_N*.sql`, whose statements are safe to run twice. Released ones never change."""

RECORDS, RUNS, WRITERS = "spanlane_store.records", "spanlane_store.runs", "spanlane_store.writers"

STATUS = f"if(r.status = '{RUNNING}' AND received_at < now() - {PATIENCE_SECONDS}, '{INCOMPLETE}', r.status)"
"""Of a row `r` of the runs table."""

_DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
# A quorum counts a replica once it has fetched the part, so it must sync then. And a block that equals an earlier one,
# as after a delete, is not to be dropped: the tables' own keys take care of repeats.
_REPLICATED = "min_compressed_bytes_to_fsync_after_fetch = 1, replicated_deduplication_window = 0"
_RACES = {57, 60, 81, 82, 242, 253, 285, 517}
"""Another process is making or replacing the same thing, or a replica has yet to catch up with the DDL."""


@retrying(_RACES)
def migrate(engine: Engine, cluster: str | None = None, lower_is_better: Collection[str] = ()) -> None:
    """Bring a store of any earlier version, or none, up to this one. A newer store is left untouched.

    The view of scores is told the names of those for which lower is better.
    """
    _check_replication(engine, cluster)
    found = stored_version(engine)
    if found > VERSION:
        raise StoreError(
            f"This store has format version {found}, and this spanlane reads up to {VERSION}. Upgrade spanlane."
        )
    for version in range(found + 1, VERSION + 1):
        _run(engine, f"migration_{version}", cluster)
        engine.execute(f"INSERT INTO spanlane_store.format SELECT {version}, now()")
    _check_replication(engine, cluster)  # Again: a process with other flags may have started at the same time.
    if piece_sql.are_kept(engine):
        _run(engine, "piece_lookup", cluster)
    _run(engine, "views", cluster, lower_is_better)


def stored_version(engine: Engine) -> int:
    if not engine.query("EXISTS spanlane_store.format")[0][0].as_py():
        return 0
    return int(engine.query("SELECT max(version) FROM spanlane_store.format")[0][0].as_py())


def statements(
    name: str, cluster: str | None = None, has_pieces: bool = False, lower_is_better: Collection[str] = ()
) -> list[str]:
    """The files hold plain DDL for one server, in which every table has `SETTINGS {durable}`.

    On a cluster the databases are Replicated, which takes each later statement to every replica, new ones too.
    """
    parts = (path for path in files(__package__).joinpath("sql").iterdir() if re.match(rf"{name}[._]", path.name))
    text = "".join(path.read_text(encoding="utf-8") for path in sorted(parts, key=lambda path: path.name))
    text = text.format(
        durable=f"{_DURABLE}, {_REPLICATED}" if cluster else _DURABLE,
        status=STATUS,
        about_the_agent=", ".join(map(wire.quote, ABOUT_THE_AGENT)),
        occurred=OCCURRED,
        problem_state=state_of("problem_id", "occurred_at"),
        whole=piece_sql.clauses(has_pieces),
        lower_is_better=wire.param_text(sorted(lower_is_better)),
    )
    if cluster:
        text = re.sub(r"\bENGINE\s*=\s*(?=\w*MergeTree\b)", "ENGINE = Replicated", text)
        text = re.sub(r"CREATE DATABASE IF NOT EXISTS (\w+)", lambda found: _replicated_database(found, cluster), text)
    return text.split(";\n")[:-1]


def _replicated_database(create: re.Match[str], cluster: str) -> str:
    path = wire.quote(f"/clickhouse/databases/{cluster}/{create[1]}")
    return f"{create[0]} ON CLUSTER {wire.quote(cluster)} ENGINE = Replicated({path}, '{{shard}}', '{{replica}}')"


def _run(engine: Engine, name: str, cluster: str | None, lower_is_better: Collection[str] = ()) -> None:
    for statement in statements(name, cluster, piece_sql.are_kept(engine), lower_is_better):
        engine.execute(statement)


def _check_replication(engine: Engine, cluster: str | None) -> None:
    """Refuse a store that the flags don't describe: some of what is written to it would stay on one server."""
    found = engine.query(
        "SELECT name, engine FROM system.databases WHERE name IN ('spanlane', 'spanlane_store') UNION ALL "
        "SELECT concat(database, '.', name), engine FROM system.tables "
        "WHERE database = 'spanlane_store' AND engine LIKE '%MergeTree'"
    )
    for row in found.to_pylist():
        if row["engine"].startswith("Replicated") != bool(cluster):
            raise StoreError(
                f"{row['name']} is not replicated. Start without --clickhouse-cluster, or on an empty cluster."
                if cluster
                else f"{row['name']} is replicated. Name its cluster with --clickhouse-cluster."
            )
