"""A run's links to Langfuse and Grafana, as JSON and as redirects."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from msgspec import Struct

from spanlane.api.auth import Admin
from spanlane.api.lookup import Found
from spanlane.api.pages import notice
from spanlane.api.replies import reply, returns
from spanlane.features.forward import Forwarding
from spanlane.features.links.grafana import grafana_url
from spanlane.features.links.langfuse import Langfuse, Unavailable
from spanlane.features.links.trace_id import langfuse_trace_id
from spanlane.runs.model import Assembled
from spanlane.settings import Settings
from spanlane.store.reader import Reader


class Link(Struct, omit_defaults=True):
    available: bool
    url: str | None = None
    reason: Literal["no_trace", "not_configured", "langfuse_unavailable"] | None = None
    detail: str = ""


_NO_GRAFANA = Link(False, reason="not_configured", detail="Start the server with SPANLANE_GRAFANA_URL set.")
_NO_LANGFUSE = Link(
    False,
    reason="not_configured",
    detail="Start the server with LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY set, "
    "and LANGFUSE_BASE_URL unless you use Langfuse Cloud.",
)
_NO_TRACE = Link(
    False,
    reason="no_trace",
    detail="This run names no Langfuse trace: it has no langfuse.trace.id on its root span or its final output, "
    "did not come from Langfuse's SDK, and has not been forwarded there.",
)


def router(reader: Reader, forwarding: Forwarding, settings: Settings) -> APIRouter:
    routes = APIRouter(tags=["Links"])
    public, secret = settings.langfuse_public_key, settings.langfuse_secret_key
    langfuse = Langfuse(settings.langfuse_url, public, secret) if public and secret else None

    async def to_langfuse(found: Assembled) -> Link:
        if langfuse is None:
            return _NO_LANGFUSE
        trace_id = await run_in_threadpool(
            langfuse_trace_id,
            found,
            partial(reader.records, found),
            lambda: forwarding.reached_langfuse(found.run.id, found.tenants),
        )
        if trace_id is None:
            return _NO_TRACE
        try:
            return Link(True, await langfuse.trace_url(trace_id))
        except Unavailable as error:
            return Link(False, reason="langfuse_unavailable", detail=f"Langfuse is unavailable. {error}")

    def to_grafana(found: Assembled) -> Link:
        return Link(True, grafana_url(settings.grafana_url, found.run)) if settings.grafana_url else _NO_GRAFANA

    @routes.get("/api/runs/{run_id}/links/langfuse", responses=returns(Link))
    async def langfuse_link(_: Admin, found: Found) -> Response:
        """The run's own trace in Langfuse, or why there is no link."""
        return reply(await to_langfuse(found))

    @routes.get("/api/runs/{run_id}/links/grafana", responses=returns(Link))
    async def grafana_link(found: Found) -> Response:
        """The Run dashboard, with this run and its time range."""
        return reply(to_grafana(found))

    @routes.get("/go/{run_id}/langfuse", response_class=RedirectResponse, status_code=302)
    async def go_to_langfuse(_: Admin, found: Found) -> Response:
        """A redirect to the run's trace in Langfuse, or a page that says why not."""
        return _follow(await to_langfuse(found), "Langfuse")

    @routes.get("/go/{run_id}/grafana", response_class=RedirectResponse, status_code=302)
    async def go_to_grafana(found: Found) -> Response:
        """A redirect to the Run dashboard, or a page that says why not."""
        return _follow(to_grafana(found), "Grafana")

    return routes


def _follow(link: Link, place: str) -> Response:
    if link.url:
        response: Response = RedirectResponse(link.url, 302)
    else:
        # Not 404, which means no such run, nor 502, whose page a proxy may replace with its own.
        response = notice(f"No link to {place}", f"{link.detail} ({link.reason})", 409)
    response.headers["Cache-Control"] = "no-store"
    return response
