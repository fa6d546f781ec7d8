"""A run as a file that `spanlane import` reads."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from spanlane.api.auth import Caller
from spanlane.api.lookup import find
from spanlane.export.document import document
from spanlane.export.redact import Redaction
from spanlane.export.stored import Stored
from spanlane.pipeline import Pipeline

_RESOURCES = {"type": "array", "items": {"type": "object"}}
_SCHEMA: dict[str, Any] = {"type": "object", "properties": {"resourceSpans": _RESOURCES, "resourceLogs": _RESOURCES}}


def router(pipeline: Pipeline) -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}", tags=["Runs"])

    @routes.get("/export", responses={200: {"content": {"application/json": {"schema": _SCHEMA}}}})
    def export_run(run_id: str, request: Request, caller: Caller, raw: bool = False) -> Response:
        """The run as OTLP/JSON, with only its structure. `raw` gives an admin all of it."""
        if raw:
            caller.need("admin")
        found = find(run_id, request, caller)
        stored = Stored(pipeline.engine, found, pipeline.snapshots.of(found))
        if raw:
            body = document(stored.spans(), stored.logs())
        else:
            redaction = Redaction(found)
            body = document(redaction.spans(stored.records()), redaction.logs())
        headers = {
            "Content-Disposition": f'attachment; filename="{found.run.id}.{"raw" if raw else "redacted"}.json"',
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }
        return StreamingResponse(body, headers=headers, media_type="application/json")

    return routes
