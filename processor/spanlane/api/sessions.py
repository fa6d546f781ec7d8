"""Sessions, with their totals."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from msgspec.structs import asdict
from pydantic import BaseModel

from spanlane.api.auth import Caller
from spanlane.api.replies import reply, returns
from spanlane.api.runs import Filter, RunFilters, When, cursor_of, place_of
from spanlane.runs.model import Run
from spanlane.store import ids, sessions
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader
from spanlane.store.sessions import Session


class SessionPage(Struct):
    sessions: list[Session]
    next: str | None


class SessionDetail(Session):
    runs: list[Run]
    next: str | None


class SessionQuery(BaseModel, extra="forbid"):
    filter: Filter = ""
    app: str | None = None
    limit: Annotated[int, Query(ge=1, le=1000)] = 50
    cursor: str | None = None

    def filters(self) -> dict[str, str | int]:
        return RunFilters(**self.model_dump(exclude={"limit", "cursor"})).filters()


class SessionsQuery(SessionQuery):
    user_id: str | None = None
    since: When | None = None
    until: When | None = None


def router(engine: Engine, reader: Reader) -> APIRouter:
    routes = APIRouter(prefix="/api/sessions", tags=["Sessions"])

    @routes.get("", responses=returns(SessionPage))
    def list_sessions(query: Annotated[SessionsQuery, Query()], caller: Caller) -> Response:
        """Sessions, the one with the newest run first. Totals count only the runs that pass the filters."""
        filters = ids.in_filters(engine, query.filters(), caller.apps)
        page, last = sessions.select(engine, filters, caller.apps, place_of(query.cursor), query.limit)
        return reply(SessionPage(page, cursor_of(last)))

    @routes.get("/{session_id:path}", responses=returns(SessionDetail))
    def get_session(session_id: str, query: Annotated[SessionQuery, Query()], caller: Caller) -> Response:
        """A session's totals, and a page of its runs, newest first."""
        session_id = ids.as_stored(engine, "session_id", session_id, caller.apps)
        filters = ids.in_filters(engine, query.filters(), caller.apps) | {"session_id": session_id}
        session = sessions.totals(engine, [session_id], filters, caller.apps).get(session_id)
        if session is None:
            raise HTTPException(404, "No such session")
        runs, last = reader.runs(filters, caller.apps, place_of(query.cursor), query.limit)
        return reply(SessionDetail(**asdict(session), runs=runs, next=cursor_of(last)))

    return routes
