"""The processes of one contender, with all their descendants."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bench.harness import Refused


class Processes:
    def __init__(self, folder: Path) -> None:
        self.data, self._log = folder / "data", folder / "log"
        self.data.mkdir()
        self.peak_bytes = 0
        self._roots: list[subprocess.Popen[bytes]] = []
        self._stopped = threading.Event()
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def start(self, *command: object, **settings: str) -> None:
        """With none of the caller's settings, and a home of its own."""
        path = f"{Path(str(command[0])).parent}{os.pathsep}{os.defpath}"
        environment = {"PATH": path, "HOME": str(self.data.parent), "DO_NOT_TRACK": "true"} | settings
        with self._log.open("ab") as log:
            arguments = list(map(str, command))
            self._roots.append(subprocess.Popen(arguments, cwd=self.data, env=environment, stdout=log, stderr=log))

    def check(self) -> None:
        if any(root.poll() is not None for root in self._roots):
            raise Refused(f"it stopped: {self._log.read_text(errors='replace')[-300:]}")

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self._all():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])  # With that of its children that have ended.
        return total

    def stop(self) -> None:
        self._stopped.set()
        running = self._all()
        for root in reversed(self._roots):
            root.terminate()
            with suppress(subprocess.TimeoutExpired):
                root.wait(20)
        for process in running:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _all(self) -> list[psutil.Process]:
        found = []
        for root in self._roots:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(root.pid)
                found += [process, *process.children(recursive=True)]
        return found

    def _watch_memory(self) -> None:
        while not self._stopped.is_set():
            processes = self._all()
            for _ in range(25):  # Finding descendants costs far more than a sample.
                with suppress(psutil.NoSuchProcess):
                    self.peak_bytes = max(self.peak_bytes, sum(each.memory_info().rss for each in processes))
                time.sleep(0.02)
