"""Health, metrics, SQL and rebuilding."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from spanlane.api.auth import ADMIN_OF_ALL, VIEWER_OF_ALL
from spanlane.common import metrics
from spanlane.sqlport.runner import RETRY_AFTER, Runner
from spanlane.store.engines.engine import TOO_MANY_QUERIES, Engine, StoreError


class SqlQuery(BaseModel):
    sql: Annotated[str, Field(min_length=1, max_length=262_144)]
    format: Annotated[str, Field(pattern=r"^\w+$", description="A ClickHouse output format.")] = "JSONCompact"


def router(engine: Engine, rebuild_all: Callable[[], int]) -> APIRouter:
    routes = APIRouter(tags=["Operations"])
    runner = Runner()

    @routes.get("/healthz")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @routes.get("/readyz")
    def ready() -> dict[str, str]:
        """The store answers and, if embedded, has room on its disk."""
        try:
            engine.check()
        except StoreError as error:
            raise HTTPException(503, f"Not ready: {error}") from None
        return {"status": "ready"}

    @routes.get("/metrics", response_class=Response, dependencies=VIEWER_OF_ALL)
    def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    @routes.post("/api/sql", response_class=Response, dependencies=VIEWER_OF_ALL)
    async def run_sql(query: SqlQuery, request: Request) -> Response:
        """Run one read-only statement over the `spanlane` views. It is stopped if the client disconnects."""
        try:
            result = await runner.run(request, partial(engine.user_sql, query.sql, query.format, None, None))
        except StoreError as error:
            if error.code is None:  # ClickHouse gives each of its refusals a code
                raise
            if error.code == TOO_MANY_QUERIES:
                raise HTTPException(503, str(error), RETRY_AFTER) from None
            raise HTTPException(400, str(error)) from None
        kind = "application/json" if result.format in ("JSON", "JSONCompact") else "application/octet-stream"
        return Response(result.body, headers={"X-ClickHouse-Format": result.format}, media_type=kind)

    @routes.post("/api/rebuild", dependencies=ADMIN_OF_ALL)
    def rebuild() -> dict[str, int]:
        """Derive every run again from its stored spans."""
        return {"runs": rebuild_all()}

    return routes
