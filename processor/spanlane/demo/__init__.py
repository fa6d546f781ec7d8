"""Made-up runs, recorded with the OpenTelemetry SDK and sent with its OTLP exporter, as any app's would be."""

import itertools
import random
import time
from collections.abc import Iterator

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from spanlane.demo.scenarios import SCENARIOS
from spanlane.demo.stage import SECOND, Run, Scenario, Stage
from spanlane.demo.story import AFTER, BEFORE, SCENES

_RUNS_PER_REQUEST = 50
_LONGEST_SCENARIO = 180 * SECOND
_SPREAD = 6 * 3600 * SECOND
_STORY_RUNS = 320
_STORY_ENDS = 1200 * SECOND
"""How long ago, which puts the runs of every kind at the top of the list."""


class ExportFailed(Exception):
    def __init__(self, runs_sent: int) -> None:
        self.runs_sent = runs_sent


def one_of_each(seed: int) -> Iterator[Run]:
    stage = Stage(random.Random(seed))
    first = time.time_ns() - _LONGEST_SCENARIO - len(SCENARIOS) * 60 * SECOND
    for number, scenario in enumerate(SCENARIOS):
        yield from stage.play(scenario, first + number * 60 * SECOND)


def _scenes(age: int) -> list[Scenario]:
    """The story's scenes of this long ago. The second release came out halfway."""
    return SCENES[BEFORE if age > _SPREAD // 2 else AFTER]


def _choose(rng: random.Random, scenarios: list[Scenario]) -> Scenario:
    return rng.choices(scenarios, [scenario.weight for scenario in scenarios])[0]


def two_releases(seed: int) -> Iterator[Run]:
    stage, now = Stage(random.Random(seed)), time.time_ns()
    for number in range(_STORY_RUNS):
        age = _SPREAD - number * (_SPREAD - _STORY_ENDS) // _STORY_RUNS
        yield from stage.play(_choose(stage.rng, _scenes(age)), now - age)


def many(count: int, seed: int, with_story: bool) -> Iterator[Run]:
    stage, latest = Stage(random.Random(seed)), time.time_ns() - _LONGEST_SCENARIO

    def plays() -> Iterator[Run]:
        while True:
            age = stage.rng.randrange(_SPREAD)
            scenarios = SCENARIOS + _scenes(age) if with_story else SCENARIOS
            yield from stage.play(_choose(stage.rng, scenarios), latest - age)

    return itertools.islice(plays(), count)


def send(runs: Iterator[Run], endpoint: str, headers: dict[str, str], use_proxies: bool) -> list[tuple[str, str]]:
    """Exports the runs, and gives the id and kind of each."""
    sent: list[tuple[str, str]] = []
    with requests.Session() as session:
        session.trust_env = use_proxies
        exporter = OTLPSpanExporter(endpoint, headers=headers, timeout=60, session=session)
        while batch := list(itertools.islice(runs, _RUNS_PER_REQUEST)):
            if exporter.export([span for run in batch for span in run.spans]) is not SpanExportResult.SUCCESS:
                raise ExportFailed(len(sent))
            sent += [(run.id, run.kind) for run in batch]
    return sent
