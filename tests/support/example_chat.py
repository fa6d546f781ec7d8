"""The example chat, in a process of its own."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from serving import eventually, free_port


class ExampleChat:
    def __init__(self, server, folder):
        port = free_port()
        self.url, self._env = f"http://127.0.0.1:{port}", server.env
        self._command = [sys.executable, "-m", "examples.chat", "--port", str(port), "--history", folder / "chats"]

    def start(self):
        self._process = subprocess.Popen(self._command, cwd=Path(__file__).parents[2], env=self._env)
        eventually(self._answers, 60)

    def _answers(self):
        assert self._process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(self.url, trust_env=False)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
