"""Diffs of two long texts, comparisons of two runs, and a prompt diff."""

import json
import random
from collections.abc import Iterator
from functools import partial

from spanlane.analysis.diff import diff_text

from bench.harness import Row, Scale, in_parallel, serving, timed
from bench.workload import Prose, long_run

_LENGTH = 20_000


def _texts() -> Iterator[tuple[str, str, str]]:
    rng = random.Random(0)
    prose = Prose(rng)

    def chinese() -> str:
        return "".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(_LENGTH))

    def english() -> str:
        return "".join(prose(200) for _ in range(_LENGTH // 100))[:_LENGTH]

    for name, make in (("English", english), ("Chinese", chinese)):
        text = make()
        yield f"{name}, 200 edits", text, "".join(each if n % 100 else "#" for n, each in enumerate(text))
        yield f"{name}, unrelated", text, make()


def measure(scale: Scale) -> Iterator[Row]:
    for name, before, after in _texts():
        yield timed(f"Diff of {_LENGTH:,} characters, {name}", partial(diff_text, before, after))
    with serving() as server:
        for spans in (scale(100), scale(10_000)):
            ids = []
            for count in (spans, spans + 2):
                run_id, traffic = long_run(count)
                server.ingest(count, partial(in_parallel, server.export, traffic.bodies, 1))
                ids.append(run_id)
            path, size = f"/api/runs/{ids[0]}", f"{spans:,} spans"
            yield timed(f"Compare two runs, {size}", partial(server.get, f"{path}/compare/{ids[1]}"), 3)
            call = [step for step in json.loads(server.get(f"{path}/spans"))["spans"] if step["kind"] == "llm"][-1]
            yield timed(f"Prompt diff, {size}", partial(server.get, f"{path}/spans/{call['span_id']}/prompt-diff"))
