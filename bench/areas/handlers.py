"""Reading a captured chain that fills a run's default budget of snapshots."""

import random
from collections.abc import Iterator
from functools import partial

from spanlane.features.handlers.blame import blame
from spanlane.features.handlers.chain import HandlerCall, Recorded, read_round

from bench.harness import Row, Scale, timed
from bench.workload import Prose


def measure(scale: Scale) -> Iterator[Row]:
    rng = random.Random(0)
    prose = Prose(rng)
    prompt, steps = "".join(prose(200) for _ in range(50))[:7000], []
    for n in range(scale(100)):
        at = rng.randrange(len(prompt))
        before, prompt = prompt, prompt[:at] + prose(60)[:60] + prompt[at:]
        call = HandlerCall(f"{n:016x}", f"plugin.step{n}", None, None, None, n, "ok", 1, None)
        steps.append(Recorded(call, {"prompt": before}, {"prompt": prompt}))
    size = f"{len(steps)} handlers, {len(prompt):,} characters"
    yield timed(f"Diffs of {size}", partial(read_round, "on_llm_request", 1, steps))
    yield timed(f"Blame of {size}", partial(blame, "on_llm_request", 1, steps))
