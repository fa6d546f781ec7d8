"""Put the routes together behind the gate."""

from importlib.metadata import version

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from spanlane.access import Denied, Guard
from spanlane.api import (
    backup,
    capture,
    compare,
    erasure,
    export,
    handlers,
    inspector,
    keys,
    links,
    operations,
    outline,
    replies,
    runs,
    scores,
    sessions,
    skill_tests,
    skill_usage,
    skills,
    streams,
)
from spanlane.api.gate import Gate, refusal
from spanlane.api.mcp import Mcp
from spanlane.api.static import Static
from spanlane.features.live.hub import Full, Hub
from spanlane.ingest import http as otlp
from spanlane.ingest.receiver import Ingest
from spanlane.pipeline import Pipeline
from spanlane.scrub import scrub_text
from spanlane.settings import Settings
from spanlane.store.engines.engine import StoreError


def create_app(pipeline: Pipeline, ingest: Ingest, guard: Guard, settings: Settings, hub: Hub) -> ASGIApp:
    app = FastAPIOffline(title="spanlane", version=version("spanlane"), redoc_url=None)
    for router in (
        keys.router(pipeline, guard),
        runs.router(pipeline),
        compare.router(pipeline),
        handlers.router(pipeline),
        sessions.router(pipeline),
        outline.router(),
        streams.router(pipeline, hub, guard),
        links.router(pipeline, settings),
        scores.router(pipeline),
        capture.router(pipeline),
        capture.sdk_router(pipeline, hub, guard),
        skill_usage.router(pipeline),
        skills.router(pipeline),
        skill_tests.router(pipeline, hub),
        skill_tests.sdk_router(pipeline, hub, guard),
        erasure.router(pipeline),
        export.router(pipeline),
        backup.router(pipeline),
        operations.router(pipeline),
        inspector.router(),
    ):
        app.include_router(router)
    app.router.routes.append(Route("/mcp", Mcp(), methods=["POST"]))
    app.mount("/static", Static())
    app.state.reader = pipeline.reader
    replies.add_schemas(app, otlp.OPENAPI_PATHS)

    @app.exception_handler(StoreError)
    def store_is_down(_: Request, error: StoreError) -> Response:
        return JSONResponse({"detail": scrub_text(f"The store did not answer: {error}")}, 503, {"Retry-After": "1"})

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
