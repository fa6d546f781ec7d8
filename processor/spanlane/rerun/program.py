"""Rerun one recording: start its stand-in, and run the user's program against it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from spanlane.analysis.recording import Recording
from spanlane.client.errors import ClientError
from spanlane.rerun import marks, process, tools, variables
from spanlane.rerun.fork import Fork
from spanlane.rerun.matching import Outcome
from spanlane.rerun.stand_in import StandIn


@dataclass(frozen=True)
class Options:
    tools: Literal["recorded", "live"] | None = None
    """With no choice, no tool call is served."""
    fork: Fork | None = None
    port: int = 0
    output: process.Output = None
    """The program's standard output and standard error go here. By default, they are this process's own."""
    interactive: bool = True
    """The program gets standard input, and decides what Ctrl-C means."""


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    exit_code: int | None
    """It is None if the program was started some other way."""
    rerun_id: str
    requests: int
    refused: list[str] = field(default_factory=list)
    """Each says why the stand-in turned away a request that it could not serve."""

    @property
    def passed(self) -> bool:
        return self.outcome.divergence is None and not self.exit_code


@dataclass(frozen=True)
class Rerun:
    """A stand-in that is serving, and the variables that a program needs on top of this process's own."""

    id: str
    stand_in: StandIn
    environment: marks.Environment

    def result(self, exit_code: int | None = None) -> Result:
        stand_in = self.stand_in
        return Result(stand_in.outcome(), exit_code, self.id, stand_in.requests, list(stand_in.refused))


def check(recording: Recording) -> None:
    """Refuse a run that lacks what a rerun needs."""
    if recording.lacks:
        raise ClientError("\n  ".join([f"run {recording.run_id} can't be rerun.", *recording.lacks]))


@contextlib.contextmanager
def serving(recording: Recording, options: Options) -> Iterator[Rerun]:
    check(recording)
    base, rerun_id = os.environ, marks.new_id()
    with StandIn(options.port) as stand_in, tempfile.TemporaryDirectory(prefix="spanlane-rerun-") as folder:
        stand_in.use(recording)
        stand_in.live = options.fork
        added = variables.without_keys(base) | variables.without_proxy(base) | stand_in.environment()
        added |= variables.for_input(recording.input, Path(folder))
        marked = marks.environment(base, recording.run_id, rerun_id, app=recording.app, live=bool(options.fork))
        added |= marked.variables | tools.hook_path(base)
        if options.tools != "live":
            stand_in.tools = tools.RecordedTools(recording)
            if options.tools or options.fork:
                added |= tools.hook_environment(stand_in.url, base)
        yield Rerun(rerun_id, stand_in, marked._replace(variables=added))


def run_once(recording: Recording, command: Sequence[str], options: Options) -> Result:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(variables.INPUT)}
    with serving(recording, options) as rerun:
        environment = inherited | rerun.environment.with_key(inherited)
        return rerun.result(process.run(command, environment, options.output, options.interactive))
