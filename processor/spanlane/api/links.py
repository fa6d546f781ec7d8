"""A run's links to Langfuse and Grafana, as JSON and as redirects."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from spanlane.api.auth import Admin
from spanlane.api.lookup import Found
from spanlane.api.pages import notice
from spanlane.api.replies import reply, returns
from spanlane.features.links.resolver import Link, Links


def router(links: Links) -> APIRouter:
    routes = APIRouter(tags=["Links"])

    @routes.get("/api/runs/{run_id}/links/langfuse", responses=returns(Link))
    async def langfuse_link(_: Admin, found: Found, setup_only: bool = False) -> Response:
        """The run's own trace in Langfuse, or why there is no link. `setup_only` checks just the server's settings."""
        return reply(links.langfuse_setup() if setup_only else await links.to_langfuse(found))

    @routes.get("/api/runs/{run_id}/links/grafana", responses=returns(Link))
    async def grafana_link(found: Found) -> Response:
        """The Run dashboard, with this run and its time range."""
        return reply(links.to_grafana(found))

    @routes.get("/go/{run_id}/langfuse", response_class=RedirectResponse, status_code=302)
    async def go_to_langfuse(_: Admin, found: Found) -> Response:
        """A redirect to the run's trace in Langfuse, or a page that says why not."""
        return _follow(await links.to_langfuse(found), "Langfuse")

    @routes.get("/go/{run_id}/grafana", response_class=RedirectResponse, status_code=302)
    async def go_to_grafana(found: Found) -> Response:
        """A redirect to the Run dashboard, or a page that says why not."""
        return _follow(links.to_grafana(found), "Grafana")

    return routes


def _follow(link: Link, place: str) -> Response:
    if link.url:
        response: Response = RedirectResponse(link.url, 302)
    else:
        # Not 404, which means no such run, nor 502, whose page a proxy may replace with its own.
        response = notice(f"No link to {place}", f"{link.detail} ({link.reason})", 409)
    response.headers["Cache-Control"] = "no-store"
    return response
