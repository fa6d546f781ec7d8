"""`spanlane serve`: three ports on one event loop, in front of the pipeline."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import uvicorn
import uvloop
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from spanlane import sqlport
from spanlane.access import Guard, is_loopback
from spanlane.analysis import diff
from spanlane.api import create_app
from spanlane.common.settings import Settings, StartupError
from spanlane.features.live.hub import Hub
from spanlane.ingest import process
from spanlane.ingest.decoders import Decoders
from spanlane.ingest.grpc_server import create_server
from spanlane.ingest.receiver import Ingest
from spanlane.pipeline import Pipeline
from spanlane.runs import prices
from spanlane.scrub import marks
from spanlane.server.routes import routers
from spanlane.store import scrub_key
from spanlane.store.engines.engine import StoreError

_DRAIN_SECONDS = 20


class _Connection(HttpToolsProtocol):
    def on_message_begin(self) -> None:
        """ASGI has no way to drop a reader that takes nothing, which a stream must be able to do."""
        super().on_message_begin()
        self.scope["hang_up"] = self.transport.abort  # type: ignore[typeddict-unknown-key]


class _Http(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_Connection,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                timeout_keep_alive=120,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """One handler stops all the ports."""
        yield


def serve(settings: Settings) -> None:
    if not is_loopback(settings.host) and not settings.admin_key:
        raise StartupError(
            f"Listening on {settings.host} would open your traces to the network. Set SPANLANE_ADMIN_KEY to a long "
            "random text (such as `openssl rand -hex 24` prints), or leave out --host to stay on loopback."
        )
    if settings.admin_key and not (settings.admin_key.isascii() and settings.admin_key.isprintable()):
        raise StartupError("SPANLANE_ADMIN_KEY travels in a header, so it may hold only printable ASCII characters.")
    process.set_up()
    with closing(Pipeline(settings)) as pipeline, ExitStack() as sockets:
        try:
            marks.use_key(scrub_key.load(pipeline.engine))
        except StoreError as error:
            raise StartupError(str(error)) from error
        http = sockets.enter_context(_listen(settings.host, settings.port, "--port"))
        sql = None
        if not settings.clickhouse:
            sql = sockets.enter_context(_listen(settings.host, settings.sql_port, "--sql-port"))
        uvloop.run(_run(settings, pipeline, http, sql))


def _port_error(port: int, flag: str, cause: object) -> StartupError:
    return StartupError(f"Cannot listen on port {port}: {cause}. Stop what is using it, or choose another with {flag}.")


def _listen(host: str, port: int, flag: str) -> socket.socket:
    host = host.strip("[]")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise _port_error(port, flag, error.strerror) from None


async def _run(settings: Settings, pipeline: Pipeline, http: socket.socket, sql: socket.socket | None) -> None:
    decoders = Decoders(settings.decoders)
    guard, ingest = Guard(settings.admin_key, pipeline.keys, pipeline.sign_outs), Ingest(pipeline.writer, decoders)
    address = http.getsockname()[0]
    host = f"[{address}]" if ":" in address else address
    grpc = create_server(ingest, guard)
    try:
        grpc_port = grpc.add_insecure_port(f"{host}:{settings.grpc_port}")
    except RuntimeError:
        raise _port_error(settings.grpc_port, "--grpc-port", "the address is in use") from None
    hub = Hub(pipeline.engine, pipeline.reader, pipeline.records_stored, pipeline.deriver.runs_stored)
    api = create_app(routers(pipeline, guard, settings, hub), pipeline.reader, ingest, guard, settings)
    servers = {_Http(api): http}
    if sql:
        servers[_Http(sqlport.create_app(pipeline.engine, guard.at_sql_port))] = sql
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await grpc.start()
    tasks = [asyncio.create_task(server.serve([listener])) for server, listener in servers.items()]
    print(
        _banner(settings, host, http.getsockname()[1], grpc_port, sql.getsockname()[1] if sql else None),
        file=sys.stderr,
    )
    await asyncio.to_thread(prices.load_bundled)
    await asyncio.to_thread(diff.warm_up)
    gc.freeze()
    await stop.wait()
    hub.close()
    for server in servers:
        server.should_exit = True
    await asyncio.gather(grpc.stop(_DRAIN_SECONDS), *tasks)
    decoders.close()


def _banner(settings: Settings, host: str, port: int, grpc_port: int, sql_port: int | None) -> str:
    lines = {
        "Inspector": f"http://{host}:{port}/",
        "OTLP/HTTP": f"http://{host}:{port}",
        "OTLP/gRPC": f"{host}:{grpc_port}",
        "API": f"http://{host}:{port}/docs",
        "SQL": sql_port and f"http://{host}:{sql_port}",
        "Store": "a ClickHouse server" if settings.clickhouse else settings.data,
        "Keys": "required" if settings.admin_key else "off (this machine only)",
    }
    return "\n".join(["spanlane is ready", *(f"  {name:<10} {value}" for name, value in lines.items() if value)])
