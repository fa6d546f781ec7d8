"""What a rerun needs of a run, in one reply."""

from fastapi import APIRouter, HTTPException, Response

from spanlane.analysis.recorder import recording_of
from spanlane.analysis.recording_document import RecordingDocument, pack
from spanlane.api.lookup import Found
from spanlane.api.replies import reply, returns
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine

MAX_STEPS, MAX_BYTES = 100_000, 1 << 30


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}", tags=["Runs"])

    @routes.get("/recording", responses=returns(RecordingDocument))
    def get_recording(found: Found) -> Response:
        """The run's model calls and tool results, for a rerun. `lacks` is empty if the run can be rerun."""
        size, _ = run_records.size_and_checksum(engine, found)
        if len(found.steps) > MAX_STEPS or size > MAX_BYTES:
            limits = f"{MAX_STEPS:,} steps and {MAX_BYTES >> 30} GiB"
            raise HTTPException(422, f"This run is too big to rerun: the limits are {limits}")
        return reply(pack(recording_of(found, run_records.by_span(engine, found, size))))

    return routes
