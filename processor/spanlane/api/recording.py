"""What a rerun needs of a run, in one reply, and the commands that rerun it."""

from fastapi import APIRouter, HTTPException, Response
from msgspec import Struct

from spanlane.analysis.recorder import MAX_CONTENT_BYTES, TooMuchContent, recording_of
from spanlane.analysis.recording import Recording
from spanlane.analysis.recording_document import RecordingDocument, pack
from spanlane.api.lookup import Found
from spanlane.api.replies import reply, returns
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine

MAX_STEPS, MAX_BYTES = 25_000, 1 << 30
_TOO_BIG = (
    f"This run is too big to rerun: the limits are {MAX_STEPS:,} steps, {MAX_BYTES >> 30} GiB in all, "
    f"and {MAX_CONTENT_BYTES >> 20} MiB of distinct messages and tools' values"
)


class HowToRerun(Struct):
    command: str | None
    """It is null if the run lacks something. The user's own program takes the place of `python app.py`."""
    save_command: str | None
    tools: list[str]
    """The tools that would act if they were run live."""
    warnings: list[str]
    lacks: list[str]


def _how_to_rerun(recording: Recording) -> HowToRerun:
    tools = sorted({tool.name for tool in recording.every_tool if not tool.runs_agent})
    if recording.lacks:
        return HowToRerun(None, None, tools, recording.warnings, recording.lacks)
    start = f"spanlane rerun {recording.run_id}"
    command = f"{start}{' --tools recorded' if recording.every_tool else ''} -- python app.py"
    return HowToRerun(command, f"{start} --save run-{recording.run_id[:8]}.json", tools, recording.warnings, [])


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}", tags=["Runs"])

    def recorded(found: Found) -> Recording:
        size, _ = run_records.size_and_checksum(engine, found)
        if len(found.steps) > MAX_STEPS or size > MAX_BYTES:
            raise HTTPException(422, _TOO_BIG)
        try:
            return recording_of(found, run_records.by_span(engine, found, size))
        except TooMuchContent:
            raise HTTPException(422, _TOO_BIG) from None

    @routes.get("/recording", responses=returns(RecordingDocument))
    def get_recording(found: Found) -> Response:
        """The run's model calls and tool results, for a rerun. `lacks` is empty if the run can be rerun."""
        return reply(pack(recorded(found)))

    @routes.get("/rerun", responses=returns(HowToRerun))
    def how_to_rerun(found: Found) -> Response:
        """The commands that rerun the run and save it as a test, or what it lacks for that. Nothing is run."""
        return reply(_how_to_rerun(recorded(found)))

    return routes
