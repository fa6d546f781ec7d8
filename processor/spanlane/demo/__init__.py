"""Made-up runs, recorded with the OpenTelemetry SDK and sent with its OTLP exporter, as any app's would be."""

import itertools
import random
import time
from collections.abc import Iterator

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from spanlane.demo.scenarios import SCENARIOS
from spanlane.demo.stage import SECOND, Run, Stage

_RUNS_PER_REQUEST = 50
_LONGEST_SCENARIO = 180 * SECOND
_SPREAD = 6 * 3600 * SECOND


class ExportFailed(Exception):
    def __init__(self, runs_sent: int) -> None:
        self.runs_sent = runs_sent


def one_of_each(seed: int) -> Iterator[Run]:
    stage = Stage(random.Random(seed))
    first = time.time_ns() - _LONGEST_SCENARIO - len(SCENARIOS) * 60 * SECOND
    for number, scenario in enumerate(SCENARIOS):
        yield from stage.play(scenario, first + number * 60 * SECOND)


def many(count: int, seed: int) -> Iterator[Run]:
    rng = random.Random(seed)
    stage, latest = Stage(rng), time.time_ns() - _LONGEST_SCENARIO
    weights = [scenario.weight for scenario in SCENARIOS]
    plays = (stage.play(rng.choices(SCENARIOS, weights)[0], latest - rng.randrange(_SPREAD)) for _ in itertools.count())
    return itertools.islice(itertools.chain.from_iterable(plays), count)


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
