"""How one server is set up."""

from dataclasses import dataclass, field
from pathlib import Path


class StartupError(Exception):
    """The server cannot start; the message says why and what to do."""


@dataclass(frozen=True)
class Settings:
    data: Path = Path("spanlane-data")
    clickhouse: str | None = field(default=None, repr=False)
    clickhouse_reader: str | None = field(default=None, repr=False)
    clickhouse_cluster: str | None = None
    host: str = "127.0.0.1"
    port: int = 4318
    grpc_port: int = 4317
    sql_port: int = 8123
    decoders: int = 0
    prices: Path | None = None
    mapping: Path | None = None
    retention_days: float | None = None
    lower_is_better: frozenset[str] = frozenset()
    """The names of the scores for which a lower value is better."""
    capture_steps: int = 100
    capture_field_chars: int = 20_000
    capture_run_bytes: int = 2_000_000
    capture_keep: int = 200
    admin_key: str | None = field(default=None, repr=False)
    allow_origins: tuple[str, ...] = ()
    grafana_url: str | None = None
    langfuse_url: str = "https://cloud.langfuse.com"
    langfuse_public_key: str | None = None
    langfuse_secret_key: str | None = field(default=None, repr=False)
    forward: tuple[str, ...] = field(default=(), repr=False)
    forward_headers: tuple[str, ...] = field(default=(), repr=False)
    """For each URL in `forward`, in order."""
    notify: str | None = field(default=None, repr=False)
    notify_text: bool = False
    public_url: str | None = None
