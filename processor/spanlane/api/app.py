"""Put the routes together behind the guard."""

from importlib.metadata import version

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanlane.access import Guard, bearer
from spanlane.api import operations, replies, runs
from spanlane.otlp import http as otlp
from spanlane.otlp.ingest import Ingest
from spanlane.pipeline import Pipeline
from spanlane.scrub import scrub_text
from spanlane.store.engine import StoreError

_OPEN = ("/healthz", "/readyz")
_MAX_BODY = 2 << 20


def create_app(pipeline: Pipeline, ingest: Ingest, guard: Guard) -> ASGIApp:
    app = FastAPIOffline(title="spanlane", version=version("spanlane"), redoc_url=None)
    for router in (otlp.router(ingest), runs.router(pipeline), operations.router(pipeline)):
        app.include_router(router)
    replies.add_schemas(app)

    @app.exception_handler(StoreError)
    def store_is_down(_: Request, error: StoreError) -> Response:
        return JSONResponse({"detail": scrub_text(f"The store did not answer: {error}")}, 503, {"Retry-After": "1"})

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        problems = (
            f"{'.'.join(map(str, problem['loc'][1:])) or 'body'}: {problem['msg']}" for problem in error.errors()
        )
        return JSONResponse({"detail": scrub_text("; ".join(problems))}, 422)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        problem = None if path in _OPEN else guard.check(headers, bearer(headers.get("authorization")))
        is_otlp = path.startswith("/v1/")
        if problem is None:
            return await app(scope, receive if is_otlp else _limited(receive), send)
        status, message = problem
        refusal = otlp.refusal(headers, *problem) if is_otlp else JSONResponse({"detail": message}, status)
        if status == 401:
            refusal.headers["WWW-Authenticate"] = "Bearer"
        return await refusal(scope, receive, send)

    return guarded


def _limited(receive: Receive) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > _MAX_BODY:
            raise HTTPException(413, f"The body of an API request may be {_MAX_BODY >> 20} MiB")
        return message

    return limited
