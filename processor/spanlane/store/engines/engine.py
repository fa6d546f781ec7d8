"""What spanlane needs of ClickHouse, whether embedded or a server.

Users read only `spanlane.*`. A view there reaches the tables in `spanlane_store` when it is declared

    CREATE OR REPLACE VIEW spanlane.x DEFINER = CURRENT_USER SQL SECURITY DEFINER AS SELECT ...

ClickHouse stores the creator's name, so the view outlives restarts; on a server that account must go on existing.
The reader's time and memory limits hold inside such a view, unless the view's own SETTINGS change them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from spanlane.common.failure_log import OperationalError
from spanlane.store.engines.peers import Peers

if TYPE_CHECKING:
    from spanlane.store.engines.cancellation import Cancellation

Params = Mapping[str, str | int | float | list[str] | list[int]]
"""Values for ClickHouse's own `{name:Type}` placeholders."""

QUERY_SETTINGS = {
    "session_timezone": "UTC",
    "output_format_arrow_string_as_string": "1",
    "output_format_arrow_compression_method": "none",
    "async_insert": "0",
    "optimize_on_insert": "0",
    "max_query_size": str(16 << 20),
}
"""What both engines set for spanlane's own statements, so that they answer alike."""

TOO_MANY_QUERIES = 202
"""ClickHouse's code for being busy."""


class StoreError(OperationalError):
    """The engine refused a statement, or could not be reached."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class SqlResult:
    """The answer to a user's SQL, in the format that it asked for."""

    body: bytes
    format: str
    rows_read: int = 0


class Engine(Protocol):
    """Every method blocks, may be called from any thread at once, and raises only `StoreError`."""

    @property
    def peers(self) -> Peers:
        """The other processes that may write to this store."""

    def check(self) -> None:
        """Raise a `StoreError` that anyone may read, if the store is known to be unable to take spans."""

    def execute(self, sql: str, params: Params | None = None) -> None: ...

    def query(self, sql: str, params: Params | None = None) -> pa.Table:
        """Strings come back as Arrow strings; an empty result may have no columns."""

    def insert(self, table: str, rows: pa.Table) -> None:
        """Insert by column name, and return once the rows are durable."""

    def user_sql(
        self,
        sql: str,
        default_format: str,
        params: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        cancellation: "Cancellation | None" = None,
    ) -> SqlResult:
        """Run a user's statement as a reader of the `spanlane` database, who can reach nothing else."""

    def close(self) -> None: ...
