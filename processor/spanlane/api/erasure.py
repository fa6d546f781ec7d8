"""Erase a run, or the runs of a session or a user."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from pydantic import BaseModel, Field

from spanlane.api.auth import Admin
from spanlane.api.lookup import Found
from spanlane.normalize.values import label
from spanlane.pipeline import Pipeline


class Erased(BaseModel):
    runs: int


class Narrowing(BaseModel, extra="forbid"):
    """A misspelt parameter would widen what is erased, so it is refused."""

    app: Annotated[str | None, Field(min_length=1, description="Erase only what this app sent.")] = None


async def _apps(admin: Admin, query: Annotated[Narrowing, Query()]) -> frozenset[str] | None:
    if query.app is None:
        return admin.apps
    if admin.apps is not None and query.app not in admin.apps:
        raise HTTPException(403, "This key does not cover that app")
    return frozenset([query.app])


Apps = Annotated[frozenset[str] | None, Depends(_apps)]
Id = Annotated[str, Path(min_length=1)]


def router(pipeline: Pipeline) -> APIRouter:
    routes, erase = APIRouter(prefix="/api", tags=["Erasure"]), pipeline.eraser.erase

    @routes.delete("/runs/{run_id}")
    def erase_run(apps: Apps, found: Found) -> Erased:
        """Delete a run for good. Spans of it that arrive later are dropped."""
        return Erased(runs=erase("id", found.run.id, apps))

    # An id is looked for in the form in which it was stored, as a long one is cut short.
    @routes.delete("/sessions/{session_id:path}")
    def erase_session(apps: Apps, session_id: Id) -> Erased:
        """Delete for good the runs that this session has so far."""
        return Erased(runs=erase("session_id", label(session_id) or session_id, apps))

    @routes.delete("/users/{user_id:path}")
    def erase_user(apps: Apps, user_id: Id) -> Erased:
        """Delete for good the runs that this user has so far."""
        return Erased(runs=erase("user_id", label(user_id) or user_id, apps))

    return routes
