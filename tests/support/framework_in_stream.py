"""Run a program of tests/frameworks with each scenario inside a stream, and print what each `done` would save."""

import contextlib
import json
import runpy
import sys
from pathlib import Path

import rig
from opentelemetry import context
from spanlane_sdk._merge import Merger

saved = []
plain_scenario = rig.Rig.scenario


@contextlib.contextmanager
def scenario(self, *args, **facts):
    """The programs run their scenarios in `with` blocks, which no generator can wrap, so this drives the merger."""
    posted = []
    merger = Merger(posted.append, False, 0)
    token = context.attach(merger.context)
    with plain_scenario(self, *args, **facts):
        yield
    context.detach(token)
    for kind, value in posted:
        merger.take(kind, value, bool)
    saved.append(merger.take("item", {"type": "done"}, bool)[-1]["metadata"])


rig.Rig.scenario = scenario
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
Path("streams.json").write_text(json.dumps(saved), encoding="utf-8")
