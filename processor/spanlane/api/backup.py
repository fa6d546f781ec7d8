"""The whole store as a file that `spanlane restore` reads."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from spanlane.api.auth import ADMIN_OF_ALL
from spanlane.features.backup.archive import dump
from spanlane.store.engines.engine import Engine

_MEDIA_TYPE = "application/octet-stream"
_REPLY: dict[str, Any] = {"content": {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
_HEADERS = {"Content-Disposition": 'attachment; filename="spanlane.backup"', "Cache-Control": "no-store"}


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(tags=["Operations"])

    @routes.get("/api/backup", response_class=Response, responses={200: _REPLY}, dependencies=ADMIN_OF_ALL)
    def backup() -> Response:
        """Every table, with all that was acknowledged before this request."""
        return StreamingResponse(dump(engine), headers=_HEADERS, media_type=_MEDIA_TYPE)

    return routes
