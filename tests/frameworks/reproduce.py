"""Run a framework's program against the stand-in model, once for each of its recordings.

    tests/frameworks/offline .venv/bin/python tests/frameworks/reproduce.py langgraph [REPORT.json]

The program runs as its variant `bare`, with no instrumentation, since what it asks a model is the same under each.
A line is printed for each scenario that doesn't reproduce. The report has every scenario, with its requests.
"""

import contextlib
import json
import logging
import os
import re
import runpy
import sys
import warnings
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "support"))

import rig  # noqa: E402
from recorded import CASES, recording  # noqa: E402
from spanlane.rerun.stand_in import StandIn  # noqa: E402


class RerunRig:
    """Takes the place of `Rig`, and serves each scenario its recording in place of its script."""

    variant = "bare"

    def __init__(self, case, stand_in, report):
        self._case, self._stand_in, self._report = case, stand_in, report
        runs = json.loads((case / "truth.json").read_text(encoding="utf-8"))["runs"]
        self._runs = {run["scenario"]: run for run in runs}

    def __call__(self, prose=()):
        self._prose = [re.compile(pattern, re.DOTALL) for pattern in prose]
        return self

    def provider(self, _service):
        pass

    def save(self):
        pass

    def _with_filler(self, _key, text):
        """The recordings have a filler for the framework's own prose, so the live requests get it too."""
        for pattern in self._prose:
            text = pattern.sub(rig.FILLER, text)
        return text

    @contextlib.contextmanager
    def scenario(self, name, _script, *, raises=(), **_facts):
        run, requests, crash = self._runs.get(name), [], None
        recorded = run and recording(self._case, run["trace_id"])
        self._stand_in.clear()
        if recorded and not recorded.lacks:
            matcher = self._stand_in.use(recorded)
            match = matcher.match

            def spy(body, as_sent=None):
                requests.append(rig.map_strings(body, self._with_filler))
                return match(requests[-1], as_sent)

            matcher.match = spy
        try:
            yield
            crash = f"did not raise {raises}" if raises else None
        except raises:
            pass
        except Exception as error:
            crash = repr(error)
        if not recorded:
            return
        entry = {"case": self._case.name, "scenario": name, "run_id": run["trace_id"], "requests": requests}
        if recorded.lacks:
            entry |= {"verdict": "refused", "why": recorded.lacks[0]}
        elif divergence := self._stand_in.outcome().divergence:
            entry |= {"verdict": "diverged", "why": f"{divergence.agent}: {divergence.reason}"}
        elif crash or len(requests) != run["llm_calls"]:
            entry |= {"verdict": "failed", "why": crash or f"{len(requests)} of {run['llm_calls']} calls"}
        else:
            entry |= {"verdict": "reproduced", "why": None}
        self._report.append(entry)


def main(framework, path=None):
    logging.disable()
    warnings.simplefilter("ignore")
    report = []
    with StandIn() as stand_in:
        os.environ.update(stand_in.environment())
        for case in CASES:
            if case.name.partition("+")[0] == framework and "private" not in case.name:
                rig.Rig = RerunRig(case, stand_in, report)
                runpy.run_path(str(HERE / framework / "program.py"))
    for entry in report:
        if entry["why"]:
            print("{case} {scenario} {verdict}: {why}".format(**entry))
    print(f"{sum(not entry['why'] for entry in report)} of {len(report)} scenarios reproduced.")
    if path:
        Path(path).write_text(json.dumps(report), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
