"""A ClickHouse server or cluster, through clickhouse-connect."""

import re
import uuid
from collections import UserString
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

import clickhouse_connect
import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from urllib3.exceptions import HTTPError

from spanlane.store.engines import wire
from spanlane.store.engines.cancellation import Cancellation
from spanlane.store.engines.engine import QUERY_SETTINGS, Params, SqlResult, StoreError
from spanlane.store.engines.peers import Peers
from spanlane.store.engines.retry import retrying

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 120
_PLACEHOLDER = re.compile(r"\{\s*(\w+)\s*:\s*([^{}]+?)\s*\}")
# An insert is acknowledged once its shard has it, and an error cannot come in the middle of an answer.
_SETTINGS = QUERY_SETTINGS | {"distributed_foreground_insert": "1", "wait_end_of_query": "1"}
# Sent with or without a cluster's name, so that none can be forgotten. Tables that aren't replicated ignore them.
_SETTINGS |= {
    "insert_quorum": "auto",
    "insert_quorum_timeout": "30000",
    "insert_quorum_parallel": "0",  # Sequential consistency silently does nothing otherwise.
    "select_sequential_consistency": "1",
    "lightweight_deletes_sync": "2",
    "mutations_sync": "2",
    "distributed_ddl_output_mode": "none_only_active",  # A replica that is down must not stop a start.
    "distributed_ddl_task_timeout": "60",
}
_NOT_YET = {286, 289}
"""Another insert awaits its quorum, or this replica lacks the last one. Neither refusal has stored anything."""


class RemoteEngine:
    """An `Engine` at `http(s)://user:password@host:port`. Users' SQL runs as the account in `reader_url`."""

    peers = Peers(possible=True)

    def __init__(self, url: str, reader_url: str | None = None, cluster: str | None = None) -> None:
        self._client = _connect(url, _SETTINGS)
        if cluster:
            # `auto` counts only the replicas that have created the table so far, which may be one.
            self._client.set_client_setting("insert_quorum", str(self._replicas(cluster) // 2 + 1))
        self._reader_url = reader_url
        self._reader: Client | None = None
        if reader_url:
            _address(reader_url)

    def _replicas(self, cluster: str) -> int:
        found = self.query("SELECT shard_num FROM system.clusters WHERE cluster = {name:String}", {"name": cluster})
        if not found.num_rows:
            raise StoreError(f"ClickHouse has no cluster named {cluster!r}. SHOW CLUSTERS lists those that it has.")
        shards = len(set(found[0].to_pylist()))
        if shards > 1 or found.num_rows < 2:
            raise StoreError(
                f"spanlane needs a cluster of one shard with two or more replicas, and {cluster!r} has "
                f"{shards} shard(s) on {found.num_rows} server(s)."
            )
        return int(found.num_rows)

    def check(self) -> None:
        try:
            self.execute("SELECT 1")
        except StoreError as error:
            raise StoreError("ClickHouse does not answer") from error

    @retrying(_NOT_YET)
    def execute(self, sql: str, params: Params | None = None) -> None:
        with _store_errors():
            self._client.raw_query(_inline(sql, params or {}))

    @retrying(_NOT_YET)
    def query(self, sql: str, params: Params | None = None) -> pa.Table:
        with _store_errors():
            body = self._client.raw_query(
                _inline(sql, params or {}), transport_settings={"X-ClickHouse-Format": "ArrowStream"}
            )
            return wire.from_arrow_stream(body)

    @retrying(_NOT_YET)
    def insert(self, table: str, rows: pa.Table) -> None:
        with _store_errors():
            self._client.raw_insert(table, rows.column_names, wire.to_arrow_stream(rows), fmt="ArrowStream")

    def user_sql(
        self,
        sql: str,
        default_format: str,
        params: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        cancellation: Cancellation | None = None,
    ) -> SqlResult:
        if not self._reader_url:
            raise StoreError(
                "SQL is off: start the server with --clickhouse-reader, the URL of an account "
                "that may only SELECT from the spanlane database.",
                497,
            )
        # Connected on first use, since the database that it opens may not exist at start.
        self._reader = self._reader or _connect(self._reader_url, {"wait_end_of_query": "1"}, "spanlane")
        # The values are in ClickHouse's spelling already, and the client would escape a `str` again.
        used = {found[1] for found in _PLACEHOLDER.finditer(sql)}
        verbatim = {name: UserString(text) for name, text in (params or {}).items() if name in used}
        query_id = str(uuid.uuid4())
        settings = {**(settings or {}), "default_format": default_format, "query_id": query_id}
        with (cancellation or Cancellation()).stopped_by(partial(_stop, self._reader, query_id)), _store_errors():
            body = self._reader.raw_query(sql, verbatim, settings)
        return SqlResult(body, wire.named_format(sql) or default_format)

    def close(self) -> None:
        self._client.close()
        if self._reader:
            self._reader.close()


def _stop(reader: Client, query_id: str) -> None:
    """Replace the query with a trivial one. KILL QUERY would need a grant that shows everyone's queries."""
    with suppress(ClickHouseError, HTTPError):  # The query's time limit still ends it.
        reader.raw_query("SELECT 1", settings={"query_id": query_id, "replace_running_query": "1"})


def _address(url: str) -> str:
    """The URL without its credentials."""
    try:
        parts = urlsplit(url)
        if (
            parts.scheme in ("http", "https")
            and parts.hostname
            and "@" not in parts.path + parts.query + parts.fragment
        ):
            return f"{parts.scheme}://{parts.hostname}{f':{parts.port}' if parts.port else ''}"
    except ValueError:
        pass
    raise StoreError("A ClickHouse URL looks like http://user:password@host:8123, with the password percent-encoded.")


def _connect(url: str, settings: Mapping[str, str], database: str | None = None) -> Client:
    address = _address(url)
    try:
        return clickhouse_connect.get_client(
            dsn=url,
            interface=urlsplit(url).scheme,
            database=database,
            settings=dict(settings),
            autogenerate_session_id=False,
            connect_timeout=_CONNECT_SECONDS,
            send_receive_timeout=_ANSWER_SECONDS,
            query_retries=0,
            client_name="spanlane",
        )
    except (ClickHouseError, HTTPError, ValueError) as error:
        cause = wire.store_error(str(error))
        raise StoreError(f"Cannot use ClickHouse at {address}: {cause}", cause.code) from None


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except (ClickHouseError, HTTPError, pa.ArrowException, UnicodeError) as error:
        raise wire.store_error(str(error)) from error


def _inline(sql: str, params: Params) -> str:
    """Write parameters as literals: a server takes at most 128 KiB in a bound one, under 4,000 trace ids."""

    def literal(placeholder: re.Match[str]) -> str:
        name, kind = placeholder.groups()
        if name not in params:
            return placeholder[0]
        value = params[name]
        if kind == "Identifier":
            return wire.quote_name(str(value))
        return f"CAST({wire.quote(value if isinstance(value, str) else wire.param_text(value))} AS {kind})"

    return _PLACEHOLDER.sub(literal, sql)
