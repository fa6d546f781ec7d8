"""A run's call tree, and where its time and money went."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from pydantic import BaseModel, Field, StringConstraints

from spanlane.analysis.breakdown import Breakdown, breakdown
from spanlane.analysis.call_tree import CallTree
from spanlane.analysis.outline import Moment, Only, Outline, Window
from spanlane.analysis.tool_calls import spanless_calls
from spanlane.analysis.work_tree import WorkTree, step_that_matters
from spanlane.api.lookup import Found
from spanlane.api.replies import reply, returns
from spanlane.runs.model import Assembled

Key = Annotated[str, StringConstraints(pattern=r"^x?([0-9a-f]{16}(-[0-9]{1,6})?|t[0-9]{1,7})$")]
Keys = Annotated[list[Key], Field(max_length=200)]
View = Literal["all", "work"]


class Replay(Struct):
    steps: list[Moment]


class TreeQuery(BaseModel, extra="forbid"):
    view: View = "all"
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 200
    q: Annotated[str, Field(max_length=200)] = ""
    only: Only | None = None
    open: Keys = []
    closed: Keys = []
    reveal: Annotated[str, StringConstraints(to_lower=True)] | None = None
    nth: Annotated[int, Field(ge=0)] = 0


def _tree(found: Assembled, view: View) -> CallTree:
    return WorkTree.of(found) if view == "work" else CallTree.of(found)


def _outline(found: Assembled, view: View, search: str, only: Only | None) -> Outline:
    """A run keeps the whole outline of each view, and that of the latest filter."""
    slot = "filtered outline" if search or only else f"outline of {view}"
    kept: tuple[object, Outline] | None = found.memo.get(slot)
    if kept is None or kept[0] != (view, search, only):
        spanless = spanless_calls(found) if only == "tools" else None
        outline = Outline(_tree(found, view), search, only, spanless, all_open=view == "work")
        kept = found.memo[slot] = (view, search, only), outline
    return kept[1]


def _suggested(found: Assembled) -> Moment | None:
    if "suggested" not in found.memo:
        place = step_that_matters(found)
        found.memo["suggested"] = None if place is None else Moment.of(CallTree.of(found), place)
    moment: Moment | None = found.memo["suggested"]
    return moment


def router() -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}", tags=["Runs"])

    @routes.get("/tree", responses=returns(Window))
    def get_tree(found: Found, query: Annotated[TreeQuery, Query()]) -> Response:
        """Some rows of the call tree, each with the totals of all that is under it."""
        place = _tree(found, query.view).place(query.reveal, query.nth) if query.reveal else None
        if query.reveal and CallTree.of(found).place(query.reveal, query.nth) is None:
            raise HTTPException(404, "This run has no such span")
        outline = _outline(found, query.view, query.q.strip(), query.only)
        window = outline.window(query.offset, query.limit, query.open, query.closed, place)
        window.hidden = bool(query.reveal) and place is None
        window.suggested = _suggested(found) if query.view == "work" else None
        return reply(window)

    @routes.get("/replay", responses=returns(Replay))
    def get_replay(found: Found, view: View = "all") -> Response:
        """The steps of a view of the call tree, in the order in which they started."""
        tree = _tree(found, view)
        # A turn that begins with its first call may have that call's span, and the two are one stop.
        return reply(Replay(list(dict.fromkeys(Moment.of(tree, place) for place in tree.members))))

    @routes.get("/breakdown", responses=returns(Breakdown))
    def get_breakdown(found: Found) -> Response:
        """Time, tokens and cost by agent, model and tool, and the critical path."""
        if "breakdown" not in found.memo:
            found.memo["breakdown"] = breakdown(found)
        return reply(found.memo["breakdown"])

    return routes
