"""Read a captured run from the store: its chains of handlers, and who wrote its final texts."""

from typing import Any

from msgspec import Struct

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


class TooManySteps(Exception):
    """The run has more handler steps than can be read at once."""


class Chain(Struct):
    rounds: list[HandlerRound]
    snapshots_removed: bool
    step_limit_reached: bool
    previous_run_id: str | None
    """When a handler was skipped, the newest captured run before this one that skipped nothing."""


class Blame(Struct):
    texts: list[BlamedText]
    snapshots_removed: bool


def chain_of(engine: Engine, reader: Reader, snapshots: Snapshots, found: Assembled, apps: Apps) -> Chain:
    rounds, removed = _rounds(engine, snapshots, found)
    limited = any(source.facts.handler and source.facts.handler.marker for source in found.sources)
    previous = _previous(reader, found, apps) if _skipped_any(found) else None
    return Chain([read_round(*key, steps) for key, steps in rounds.items()], removed, limited, previous)


def blame_of(engine: Engine, snapshots: Snapshots, found: Assembled, text: str | None) -> Blame:
    rounds, removed = _rounds(engine, snapshots, found)
    return Blame([each for key, steps in rounds.items() for each in blame(*key, steps, text)], removed)


def _rounds(engine: Engine, snapshots: Snapshots, found: Assembled) -> tuple[Rounds, bool]:
    """Return the rounds, and whether they had snapshots that are gone."""
    ids = [source.span_id for source in found.sources if source.facts.handler] if found.run.hooks else []
    if not ids:
        return {}, False
    if len(ids) > MAX_STEPS:
        raise TooManySteps(f"This run has {len(ids):,} handler steps, and the limit is {MAX_STEPS:,}")
    attributes = {record.fingerprint: record.attributes for record in run_records.of_spans(engine, found, ids)}
    taken = snapshots.of(found)
    removed = not taken and any(HAS_SNAPSHOTS in each for each in attributes.values())
    return in_rounds(found, attributes, taken), removed


def _skipped_any(found: Assembled) -> bool:
    return any(step.status == SKIPPED for step in found.steps)


def _previous(reader: Reader, found: Assembled, apps: Apps) -> str | None:
    run = found.run
    filters: dict[str, Any] = {"app": run.app, "until": run.started_at // 1000} | (
        {"session_id": run.session_id} if run.session_id else {}
    )
    earlier = reader.runs(filters, apps, None, _LOOK_BACK)[0]
    captured = (reader.run(each.id, apps) for each in earlier if each.hooks and each.id != run.id)
    return next((each.run.id for each in captured if each and not _skipped_any(each)), None)
