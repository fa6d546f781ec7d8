"""One test's rerun: what is set up around the test, and what the test can ask about it."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NoReturn

import pytest

from spanlane.analysis.recording import Recording
from spanlane.client.errors import ClientError
from spanlane.rerun import saved, variables
from spanlane.rerun.stand_in import StandIn
from spanlane.rerun.testing.network import Address, Block, confined
from spanlane.rerun.tools import RecordedTools, hook_environment, hook_path, intercepting


class Rerun:
    """The value of the `rerun` fixture."""

    def __init__(self, recording: Recording, stand_in: StandIn, block: Block) -> None:
        self.input = recording.input
        self._stand_in = stand_in
        self._block = block

    @property
    def tool_calls(self) -> list[tuple[str, Any]]:
        """The name and arguments of each tool call that the app has been sent, in the recorded order."""
        return [(call.name, call.arguments) for call in self._stand_in.outcome().tools_called]

    @property
    def tools_called(self) -> list[str]:
        return [name for name, _ in self.tool_calls]

    @property
    def answer(self) -> str | None:
        """The text of the last reply that the app has been sent."""
        return self._stand_in.outcome().answer

    def diverged(self) -> bool:
        return self._stand_in.outcome().divergence is not None

    def complaint(self) -> str:
        """All that spanlane knows of why the test failed."""
        outcome, lines = self._stand_in.outcome(), []
        if divergence := outcome.divergence:
            step = f" at step {divergence.span_id}" if divergence.span_id else ""
            agent = f" of {divergence.agent}" if divergence.agent else ""
            lines.append(f"The rerun diverged{step}{agent}: {divergence.reason}")
        lines += self._stand_in.refused
        if self._block.blocked:
            lines.append(f"spanlane blocked connections to {', '.join(self._block.blocked)}.")
        return "\n".join(lines)


def read_marker(marker: pytest.Mark, *folders: Path) -> tuple[Recording, str, list[Address]]:
    """A relative path is looked for in each of the folders."""
    options = {"tools": "recorded", "allow": ()} | dict(marker.kwargs)
    if len(marker.args) != 1 or not isinstance(marker.args[0], str | os.PathLike) or len(options) != 2:
        _refuse("it takes the path of a saved run, and then only tools= and allow=.")
    if options["tools"] not in ("recorded", "live"):
        _refuse(f'tools is "recorded" or "live", not {options["tools"]!r}.')
    allowed = [options["allow"]] if isinstance(options["allow"], str) else options["allow"]

    places = dict.fromkeys(folder / marker.args[0] for folder in folders)
    path = next(filter(Path.exists, places), None)
    if path is None:
        _refuse(f"there is no file {' or '.join(map(str, places))}.")
    try:
        recording = saved.load(path)
    except ClientError as error:
        _refuse(str(error))
    if recording.lacks:
        _refuse(" ".join([f"{path} can't be rerun.", *recording.lacks]))
    return recording, str(options["tools"]), [_address(each) for each in allowed]


def _address(text: object) -> Address:
    host, _, port = str(text).rpartition(":")
    if not (host and port.isdecimal()):
        _refuse(f'allow takes addresses such as "localhost:5432", not {text!r}.')
    return host.strip("[]").lower(), int(port)


def _refuse(reason: str) -> NoReturn:
    raise pytest.fail.Exception(f"The spanlane marker: {reason}", pytrace=False) from None


@contextmanager
def rerunning(stand_in: StandIn, recording: Recording, tools: str, allowed: Collection[Address]) -> Iterator[Rerun]:
    """The variables serve the clients that the test makes, and any program that it starts."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spanlane-")))
        stand_in.use(recording)
        stack.callback(stand_in.clear)
        environment = variables.without_keys(os.environ) | variables.without_proxy(os.environ)
        environment |= variables.for_input(recording.input, folder) | stand_in.environment()
        recorded = RecordedTools(recording) if tools == "recorded" else None
        patch.setattr(stand_in, "tools", recorded)
        stack.enter_context(intercepting(recorded))
        environment |= hook_environment(stand_in.url, os.environ) if recorded else hook_path(os.environ)
        for name, value in environment.items():
            patch.setenv(name, value)
        block = stack.enter_context(confined(stand_in.url, [(stand_in.host, stand_in.port), *allowed]))
        yield Rerun(recording, stand_in, block)
