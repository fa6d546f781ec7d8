"""Put the routes together behind the gate."""

from collections.abc import Iterable
from importlib.metadata import version

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from spanlane.access import Denied, Guard
from spanlane.api import replies
from spanlane.api.gate import Gate, refusal
from spanlane.api.mcp import Mcp
from spanlane.api.static import Static
from spanlane.common.settings import Settings
from spanlane.features.live.hub import Full
from spanlane.ingest import http as otlp
from spanlane.ingest.receiver import Ingest
from spanlane.scrub import scrub_text
from spanlane.store.engines.engine import StoreError
from spanlane.store.filter_fields import FilterError
from spanlane.store.reader import Reader


def create_app(
    routers: Iterable[APIRouter], reader: Reader, ingest: Ingest, guard: Guard, settings: Settings
) -> ASGIApp:
    app = FastAPIOffline(title="spanlane", version=version("spanlane"), redoc_url=None)
    for router in routers:
        app.include_router(router)
    app.router.routes.append(Route("/mcp", Mcp(), methods=["POST"]))
    app.mount("/static", Static())
    app.state.reader = reader
    replies.add_schemas(app, otlp.OPENAPI_PATHS)

    @app.exception_handler(StoreError)
    def store_is_down(_: Request, error: StoreError) -> Response:
        return JSONResponse({"detail": scrub_text(f"The store did not answer: {error}")}, 503, {"Retry-After": "1"})

    @app.exception_handler(FilterError)
    def bad_filter(_: Request, error: FilterError) -> Response:
        return JSONResponse({"detail": scrub_text(f"filter: {error}")}, 422)

    @app.exception_handler(Full)
    def too_many_streams(_: Request, error: Full) -> Response:
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "5"})

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        problems = (
            f"{'.'.join(map(str, problem['loc'][1:])) or 'body'}: {problem['msg']}" for problem in error.errors()
        )
        return JSONResponse({"detail": scrub_text("; ".join(problems))}, 422)

    app.exception_handler(Denied)(refusal)
    return Gate(app, ingest, guard, settings.allow_origins)
