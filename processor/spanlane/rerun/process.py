"""Run the user's program to its end, as a shell would."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

from spanlane.client.errors import ClientError

Output = IO[bytes] | IO[str] | int | None


def run(command: Sequence[str], environment: Mapping[str, str], output: Output, interactive: bool) -> int:
    """The exit code, which is negative if a signal ended the program. There is no time limit, as it may be paused."""
    try:
        process = subprocess.Popen(
            command, env=environment, stdin=None if interactive else subprocess.DEVNULL, stdout=output, stderr=output
        )
    except OSError as error:
        raise ClientError(f"can't start {command[0]}: {error.strerror}") from error

    def pass_on(number: int) -> None:
        process.send_signal(number)
        if not interactive:
            raise SystemExit(128 + number)

    handlers: dict[signal.Signals, Callable[[int], None]] = {signal.SIGTERM: pass_on, signal.SIGHUP: pass_on}
    if interactive:
        # The terminal sends Ctrl-C to the program too. A debugger takes it as a pause, and still needs the stand-in.
        # With no terminal, the signal may have come to this process alone.
        handlers[signal.SIGINT] = (lambda _: None) if any(map(os.isatty, range(3))) else pass_on
    with process, handling(handlers):
        try:
            return process.wait()
        finally:
            process.kill()


@contextlib.contextmanager
def handling(handlers: Mapping[signal.Signals, Callable[[int], None]]) -> Iterator[None]:
    """Handle these signals during the block. Only the main thread can."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in handlers:
                earlier = signal.signal(number, lambda got, _: handlers[signal.Signals(got)](got))
                stack.callback(signal.signal, number, earlier)
        yield
