"""A run's call tree, and where its time and money went."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field, StringConstraints

from spanlane.analysis.breakdown import Breakdown, breakdown
from spanlane.analysis.call_tree import CallTree
from spanlane.analysis.outline import Only, Outline, Window
from spanlane.analysis.tool_calls import spanless_calls
from spanlane.api.lookup import Found
from spanlane.api.replies import reply, returns
from spanlane.runs.model import Assembled

Keys = Annotated[
    list[Annotated[str, StringConstraints(pattern=r"^x?[0-9a-f]{16}(-[0-9]{1,6})?$")]], Field(max_length=200)
]


class TreeQuery(BaseModel, extra="forbid"):
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 200
    q: Annotated[str, Field(max_length=200)] = ""
    only: Only | None = None
    open: Keys = []
    closed: Keys = []
    reveal: Annotated[str, StringConstraints(to_lower=True)] | None = None
    nth: Annotated[int, Field(ge=0)] = 0


def _outline(found: Assembled, search: str, only: Only | None) -> Outline:
    """A run keeps its whole outline, and that of the latest filter."""
    slot = "filtered outline" if search or only else "outline"
    kept: tuple[object, Outline] | None = found.memo.get(slot)
    if kept is None or kept[0] != (search, only):
        spanless = spanless_calls(found) if only == "tools" else None
        kept = found.memo[slot] = (search, only), Outline(CallTree.of(found), search, only, spanless)
    return kept[1]


def router() -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}", tags=["Runs"])

    @routes.get("/tree", responses=returns(Window))
    def get_tree(found: Found, query: Annotated[TreeQuery, Query()]) -> Response:
        """Some rows of the call tree, each with the totals of all that is under it."""
        place = CallTree.of(found).place(query.reveal, query.nth) if query.reveal else None
        if query.reveal and place is None:
            raise HTTPException(404, "This run has no such span")
        outline = _outline(found, query.q.strip(), query.only)
        return reply(outline.window(query.offset, query.limit, query.open, query.closed, place))

    @routes.get("/breakdown", responses=returns(Breakdown))
    def get_breakdown(found: Found) -> Response:
        """Time, tokens and cost by agent, model and tool, and the critical path."""
        if "breakdown" not in found.memo:
            found.memo["breakdown"] = breakdown(found)
        return reply(found.memo["breakdown"])

    return routes
