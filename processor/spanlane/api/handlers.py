"""A captured run's chains of handlers, and who wrote each part of their final texts."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct

from spanlane.api.auth import Caller
from spanlane.api.lookup import Found
from spanlane.api.replies import reply, returns
from spanlane.features.handlers.blame import BlamedText, blame
from spanlane.features.handlers.chain import HandlerRound, Rounds, in_rounds, read_round
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.normalize.own_keys import HAS_SNAPSHOTS
from spanlane.runs.model import SKIPPED, Assembled
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps

MAX_STEPS = 10_000
_LOOK_BACK = 200


class Chain(Struct):
    rounds: list[HandlerRound]
    snapshots_removed: bool
    step_limit_reached: bool
    previous_run_id: str | None
    """When a handler was skipped, the captured run to compare this one with."""


class Blame(Struct):
    texts: list[BlamedText]
    snapshots_removed: bool


def _read(engine: Engine, snapshots: Snapshots, found: Assembled) -> tuple[Rounds, bool]:
    """The rounds, and whether they had snapshots that are gone."""
    ids = [source.span_id for source in found.sources if source.facts.handler] if found.run.hooks else []
    if not ids:
        return {}, False
    if len(ids) > MAX_STEPS:
        raise HTTPException(422, f"This run has {len(ids):,} handler steps, and the limit is {MAX_STEPS:,}")
    attributes = {record.fingerprint: record.attributes for record in run_records.of_spans(engine, found, ids)}
    taken = snapshots.of(found)
    removed = not taken and any(HAS_SNAPSHOTS in each for each in attributes.values())
    return in_rounds(found, attributes, taken), removed


def _previous(reader: Reader, found: Assembled, apps: Apps) -> str | None:
    run = found.run
    filters: dict[str, Any] = {"app": run.app, "until": run.started_at // 1000} | (
        {"session_id": run.session_id} if run.session_id else {}
    )
    earlier = reader.runs(filters, apps, None, _LOOK_BACK)[0]
    return next((each.id for each in earlier if each.hooks and each.id != run.id), None)


def router(engine: Engine, reader: Reader, snapshots: Snapshots) -> APIRouter:
    routes = APIRouter(prefix="/api/runs", tags=["Handlers"])

    @routes.get("/{run_id}/handlers", responses=returns(Chain))
    def read_handlers(found: Found, caller: Caller) -> Response:
        """Each round of each hook, with what each handler changed."""
        rounds, removed = _read(engine, snapshots, found)
        limited = any(source.facts.handler and source.facts.handler.marker for source in found.sources)
        skipped = any(step.status == SKIPPED for step in found.steps)
        previous = _previous(reader, found, caller.apps) if skipped else None
        return reply(Chain([read_round(*key, steps) for key, steps in rounds.items()], removed, limited, previous))

    @routes.get("/{run_id}/handlers/blame", responses=returns(Blame))
    def blame_handlers(found: Found, text: Annotated[str | None, Query(min_length=1)] = None) -> Response:
        """Who put each stretch of each round's final texts there. `text` keeps only where it occurs."""
        rounds, removed = _read(engine, snapshots, found)
        return reply(Blame([each for key, steps in rounds.items() for each in blame(*key, steps, text)], removed))

    return routes
