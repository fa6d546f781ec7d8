"""Erase a run, or the runs of a session or a user."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from pydantic import BaseModel, Field

from spanlane.api.auth import Admin
from spanlane.api.lookup import Found
from spanlane.features.erasure.eraser import Eraser, Erasure
from spanlane.scrub.ids import shared_form, stored_forms
from spanlane.store.mentions import SESSION, USER


class Erased(BaseModel):
    runs: int
    run_ids: list[str]
    by_session: Annotated[list[str], Field(description="Those that name no user, and are in a session of theirs.")]
    sessions: Annotated[list[str], Field(description="The user's sessions.")]
    logs: Annotated[int, Field(description="How many log records with no trace id were erased.")]
    left: Annotated[list[str], Field(description="Runs not wholly erased, as their records are also another app's.")]
    shared_id: Annotated[
        str | None,
        Field(description="The scrubbed id under which 0.1.0 stored runs that may be theirs or others'. Those stay."),
    ] = None


def _answer(erasure: Erasure) -> Erased:
    return Erased(
        runs=len(erasure.run_ids),
        run_ids=sorted(erasure.run_ids),
        by_session=sorted(erasure.by_session),
        sessions=sorted(erasure.sessions),
        logs=erasure.logs,
        left=sorted(erasure.left),
    )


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


def router(eraser: Eraser) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Erasure"])

    @routes.delete("/runs/{run_id}")
    def erase_run(apps: Apps, found: Found) -> Erased:
        """Delete a run for good. Spans of it that arrive later are dropped."""
        erasure = eraser.erase_run(found.run.id, apps)
        if erasure.left and not erasure.keys:
            raise HTTPException(
                409, "This trace is shared with other apps, and erasing it needs a key that covers them"
            )
        return _answer(erasure)

    def erase_named(kind: str, given: str, apps: frozenset[str] | None) -> Erased:
        """An id is looked for in each form in which it may have been stored, except one that others have too."""
        shared = shared_form(given)
        answer = _answer(eraser.erase(kind, [form for form in stored_forms(given) if form != shared], apps))
        if shared and eraser.count(kind, shared, apps):
            answer.shared_id = shared
        return answer

    @routes.delete("/sessions/{session_id:path}")
    def erase_session(apps: Apps, session_id: Id) -> Erased:
        """Delete for good the runs that name this session, with those that are under way."""
        return erase_named(SESSION, session_id, apps)

    @routes.delete("/users/{user_id:path}")
    def erase_user(apps: Apps, user_id: Id) -> Erased:
        """Delete for good the runs that name this user, and their sessions' runs that name no other user."""
        return erase_named(USER, user_id, apps)

    return routes
