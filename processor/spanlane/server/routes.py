"""The API's routes, each given the parts of the pipeline that it needs."""

from fastapi import APIRouter

from spanlane.access import Guard
from spanlane.api import (
    backup,
    changes,
    compare,
    erasure,
    export,
    handler_capture,
    handlers,
    inspector,
    keys,
    links,
    operations,
    outline,
    problem_states,
    problems,
    prompts,
    recording,
    runs,
    scores,
    sessions,
    skill_tests,
    skill_usage,
    skills,
    stats,
    streams,
)
from spanlane.api.turns import large_steps_in_turn, taking_turns
from spanlane.common.settings import Settings
from spanlane.features.changes.comparer import Comparer
from spanlane.features.links.resolver import Links
from spanlane.features.live.hub import Hub
from spanlane.pipeline import Pipeline

_AGGREGATES_EMBEDDED, _AGGREGATES_ON_A_SERVER = 2, 16
"""How many run at once. Over a million runs, each takes up to 200 MB of the engine's memory."""


def routers(pipeline: Pipeline, guard: Guard, settings: Settings, hub: Hub) -> list[APIRouter]:
    """The order matters: a request goes to the first route that matches its path."""
    engine, reader = pipeline.engine, pipeline.reader
    step_turn = large_steps_in_turn(engine)

    def rebuild() -> int:
        # Runs go first, because results are joined to their calls by the facts that this stores.
        count = pipeline.deriver.rebuild()
        pipeline.scores.rebuild()
        return count

    return [
        keys.router(engine, pipeline.keys, guard),
        runs.router(engine, reader, step_turn),
        taking_turns(
            _AGGREGATES_ON_A_SERVER if settings.clickhouse else _AGGREGATES_EMBEDDED,
            stats.router(engine),
            changes.router(Comparer(engine, reader, settings.lower_is_better)),
            problems.router(engine),
        ),
        problem_states.router(engine),
        prompts.router(engine, reader),
        compare.router(engine, reader, settings.lower_is_better, step_turn),
        handlers.router(engine, reader, pipeline.handler_snapshots),
        sessions.router(engine, reader),
        outline.router(),
        recording.router(engine),
        streams.router(engine, reader, hub, guard),
        links.router(Links(reader, pipeline.forwarding, settings)),
        scores.router(engine, reader, pipeline.scores),
        scores.bad_scores_router(engine, settings.lower_is_better),
        handler_capture.router(pipeline.handler_rules, pipeline.handler_snapshots),
        handler_capture.sdk_router(pipeline.handler_rules, pipeline.handler_snapshots.limits, hub, guard),
        skill_usage.router(engine, pipeline.skills, pipeline.skill_declarations),
        skills.router(engine, pipeline.skills, pipeline.skill_declarations),
        skill_tests.router(pipeline.skills, pipeline.skill_tests, hub),
        skill_tests.sdk_router(pipeline.skill_tests, pipeline.skill_declarations, hub, guard),
        erasure.router(pipeline.eraser),
        export.router(engine, pipeline.handler_snapshots),
        backup.router(engine),
        operations.router(engine, rebuild),
        inspector.router(),
    ]
