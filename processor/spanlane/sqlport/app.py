"""The routes of the SQL port, and its answers and errors in ClickHouse's style."""

import json
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from spanlane.sqlport.greeting import GREETING, greet
from spanlane.sqlport.request import Query, Refusal, presented_key, read_query
from spanlane.sqlport.runner import RETRY_AFTER, Runner
from spanlane.store.engines.cancellation import Cancellation
from spanlane.store.engines.confinement import MAX_SECONDS
from spanlane.store.engines.engine import TOO_MANY_QUERIES, Engine, SqlResult, StoreError

Guard = Callable[[Headers, str | None], Awaitable[tuple[int, str] | None]]
"""Given a request's headers and key, the status and message that refuse it, or None."""

# Any other code from the engine is the query's own fault: 400.
_STATUS: dict[int | None, int] = {
    **dict.fromkeys((46, 47, 60, 73, 81, 115), 404),  # unknown function, column, table, format, database or setting
    **dict.fromkeys((164, 392, 452, 497), 403),  # read-only, prohibited, a fixed setting, no grant
    159: 408,  # timeout
    TOO_MANY_QUERIES: 503,
    241: 500,  # memory
    None: 503,  # the store is closed or unreachable
}
# Results and errors hold users' text, which a browser must never take for a page.
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def create_app(engine: Engine, guard: Guard) -> Starlette:
    runner = Runner()

    async def serve(request: Request) -> Response:
        try:
            if refused := await guard(request.headers, presented_key(request)):
                raise Refusal(refused[0], 516 if refused[0] == 401 else 497, refused[1])
            query = await read_query(request)
            if request.method != "POST" and not query.sql:
                return PlainTextResponse("Ok.\n")
            return _answer(await runner.run(request, partial(_run, engine, query)))
        except Refusal as refusal:
            return _error(refusal.status, refusal.code, str(refusal))
        except StoreError as error:
            return _error(_STATUS.get(error.code, 400), error.code or 210, str(error))
        except ClientDisconnect:
            return Response(status_code=400)

    async def ping(_: Request) -> Response:
        return PlainTextResponse("Ok.\n")

    return Starlette(
        routes=[Route("/", serve, methods=["GET", "POST"]), Route("/ping", ping)],
        middleware=[Middleware(GZipMiddleware, compresslevel=1)],
    )


def _run(engine: Engine, query: Query, cancellation: Cancellation) -> SqlResult:
    if query.wants_framing and query.sql == GREETING:
        return greet(engine)
    settings = dict(query.settings)
    # Drivers send their own deadline here, or 0 for none. A later one than ours is no reason to refuse.
    seconds = settings.get("max_execution_time", "")
    if seconds.replace(".", "", 1).isdecimal() and not 0 < float(seconds) <= MAX_SECONDS:
        del settings["max_execution_time"]
    return engine.user_sql(query.sql, query.default_format, query.params, settings, cancellation)


def _answer(result: SqlResult) -> Response:
    name = result.format.lower()
    if name.startswith(("native", "arrow", "parquet", "rowbinary", "orc", "avro", "msgpack")):
        media_type = "application/octet-stream"
    else:
        media_type = "application/json" if name in ("json", "jsoncompact") else "text/plain"
    summary = json.dumps({"read_rows": str(result.rows_read)})
    headers = {**_HEADERS, "X-ClickHouse-Format": result.format, "X-ClickHouse-Summary": summary}
    return Response(result.body, headers=headers, media_type=media_type)


def _error(status: int, code: int, message: str) -> Response:
    headers = {**_HEADERS, "X-ClickHouse-Exception-Code": str(code)}
    if status == 401:
        headers["WWW-Authenticate"] = 'Basic realm="spanlane"'
    if status == 503:
        headers |= RETRY_AFTER
    text = message if message.startswith("Code: ") else f"Code: {code}. DB::Exception: {message}"
    return PlainTextResponse(text + "\n", status, headers)
