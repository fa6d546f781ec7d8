"""Mark the trace of a rerun, keep it away from production's collectors, and find it again."""

import secrets
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlsplit

from spanlane.common.hosts import DEFAULT_URL, is_local
from spanlane.normalize.own_keys import RERUN_APP, RERUN_ID, RERUN_LIVE, RERUN_OF

if TYPE_CHECKING:
    from spanlane.client.connection import Client

API_KEY = "SPANLANE_API_KEY"
_OTLP = "OTEL_EXPORTER_OTLP_"
_SIGNALS = ("TRACES", "LOGS", "METRICS")
_GRPC_PORT = 4317
_POLL_SECONDS = 0.25
_QUIET_SECONDS = 0.75
"""The server assembles about twice a second, so runs that stay the same for this long are whole."""
_NO_VENDORS = {
    "LANGSMITH_TRACING_MODE": "otel",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LANGFUSE_TRACING_ENABLED": "false",
}


class Environment(NamedTuple):
    """Variables to add to a program's own. They leave out the API key, so they may be printed."""

    variables: dict[str, str]
    append_api_key: list[str]
    """The key goes at the end of each of these variables."""

    def with_key(self, base: Mapping[str, str]) -> dict[str, str]:
        return self.variables | {name: self.variables[name] + _key(base) for name in self.append_api_key}


def new_id() -> str:
    return secrets.token_hex(8)


def environment(
    base: Mapping[str, str], run_id: str, rerun_id: str, *, app: str = "", live: bool = False
) -> Environment:
    """The variables to add to `base` for a program that reruns this run of `app`. With `live`, it may call a model."""
    marks = {RERUN_OF: run_id, RERUN_ID: rerun_id, RERUN_APP: app, RERUN_LIVE: str(live).lower()}
    pairs = [base.get("OTEL_RESOURCE_ATTRIBUTES", "").strip(", ")]
    pairs += [f"{key}={quote(value, safe='')}" for key, value in marks.items() if value]
    resource = {"OTEL_RESOURCE_ATTRIBUTES": ",".join(filter(None, pairs))}
    destinations, with_key = _destinations(base)
    return Environment(resource | destinations | _NO_VENDORS, with_key)


def _key(base: Mapping[str, str]) -> str:
    return base.get(API_KEY, "").strip()


def _destinations(base: Mapping[str, str]) -> Environment:
    """Send every signal to the spanlane server, unless it already goes to that host or to this machine.

    Each address is set even where it doesn't change, because a `.env` file would fill in one that is missing.
    """
    server = (base.get("SPANLANE_URL", "").strip() or DEFAULT_URL).rstrip("/")
    general = base.get(f"{_OTLP}ENDPOINT", "")
    variables, with_key = {}, []
    for signal in ("", *_SIGNALS):
        prefix = f"{_OTLP}{signal}_" if signal else _OTLP
        own = base.get(f"{prefix}ENDPOINT", "")
        given = own or general
        protocol = base.get(f"{prefix}PROTOCOL") or base.get(f"{_OTLP}PROTOCOL")
        is_grpc = protocol == "grpc" if protocol else given.rstrip("/").endswith(f":{_GRPC_PORT}")
        path = f"/v1/{signal.lower()}" if signal and not is_grpc else ""
        if given and (is_local(host := _host(given)) or host == _host(server)):
            variables[f"{prefix}ENDPOINT"] = own or general.rstrip("/") + path
            continue
        variables[f"{prefix}ENDPOINT"] = _grpc_address(server) if is_grpc else server + path
        # The headers that were set hold another collector's credentials.
        variables[f"{prefix}HEADERS"] = "authorization=Bearer%20" if _key(base) else "x-spanlane-rerun=true"
        if _key(base):
            with_key.append(f"{prefix}HEADERS")
    return Environment(variables, with_key)


def _host(address: str) -> str:
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _grpc_address(server: str) -> str:
    host = _host(server)
    return f"{server.partition('://')[0]}://{f'[{host}]' if ':' in host else host}:{_GRPC_PORT}"


def find(client: "Client", rerun_id: str, wait: float) -> list[str]:
    """The ids of the runs that a finished rerun sent, oldest first. It waits `wait` seconds for the first of them."""
    deadline = time.monotonic() + wait
    sizes: dict[str, int] = {}
    while True:
        runs = client.get("/api/runs", filter=f"rerun:{rerun_id}", limit=100)["runs"]
        earlier, sizes = sizes, {run["id"]: run["span_count"] for run in reversed(runs)}
        if (sizes and sizes == earlier) or time.monotonic() >= deadline:
            return list(sizes)
        time.sleep(_QUIET_SECONDS if sizes else _POLL_SECONDS)
