"""The inspector's one page. Unlike the static files it is behind the sign-in."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from spanlane.api.static import WEB

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    "media-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}


def router() -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    async def inspector() -> FileResponse:
        return FileResponse(WEB / "inspector" / "index.html", headers=_HEADERS)

    return routes
