"""Run a coding agent's own command against the rig, with nothing of this machine's configuration.

Their log events have no trace id, so the truth is kept by session, in sessions.json instead of truth.json.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rig import FILLER, Rig

PACKAGES = Path(sys.prefix) / "node_modules"
QUESTION, ANSWER = "What does notes.txt say about the café?", "It opens at nine."
NEXT_QUESTION, NEXT_ANSWER = "And on Sunday?", "It is closed."
_SESSION = re.compile(r'"(?:session|conversation)\.id", "value": \{"stringValue": "([^"]+)"')


class CodingRig(Rig):
    def ids_in(self, received):
        return Counter(_SESSION.findall(json.dumps(received["logs"])))

    @contextlib.contextmanager
    def session(self, name, script, markers=None, **facts):
        """Yields a new home folder with one file to read. The agent works in it too."""
        # The script's first agent gets every request that has no other agent's marker.
        markers = {next(iter(script)): "$"} | (markers or {})
        facts = {"questions": [QUESTION], "answers": [ANSWER]} | facts
        with tempfile.TemporaryDirectory(prefix="home-") as home, self.scenario(name, script, markers=markers, **facts):
            Path(home, "notes.txt").write_text("The café opens at nine.\n", encoding="utf-8")
            yield Path(home)

    def next_reply(self, request):
        """Only the first message tells agents apart, since the instructions are the vendor's."""
        opening = json.dumps((request.get("messages") or [])[:1])
        return super().next_reply({"instructions": opening})

    def _clean(self, key, text):
        """The descriptions of the vendor's tools are prompts too."""
        return FILLER if key == "description" else super()._clean(key, text)

    def _write(self, folder):
        super()._write(folder)
        truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
        for session in truth["runs"]:
            session["session_id"] = session.pop("trace_id")
        (folder / "truth.json").unlink()
        text = json.dumps(truth["runs"], indent=1, ensure_ascii=False)
        (folder / "sessions.json").write_text(text + "\n", encoding="utf-8")


def run(home, command, settings):
    """The environment holds only `settings`. A scripted failure makes the command fail, so its exit code is ignored."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "DO_NOT_TRACK": "1", **settings}
    subprocess.run(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, check=False, timeout=120)
