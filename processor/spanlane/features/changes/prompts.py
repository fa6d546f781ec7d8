"""Find the agents whose prompt differs between two sets of runs."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanlane.analysis.chance import Sample
from spanlane.analysis.prompt_diff import PromptDiff, as_authored, diff_prompts, version_call
from spanlane.features.changes.measures import column
from spanlane.features.compare.content import Content
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps

_MAX_AGENTS = 20


class Swap(NamedTuple):
    """The versions whose shares of an agent's runs fell and rose the most, each with a run that has it."""

    agent: str
    a: str
    b: str
    run_a: str
    run_b: str
    p: float
    is_whole: bool
    """Each side has only its one version."""


def swaps(runs: pa.Table, sample: Sample) -> Iterator[Swap]:
    places = np.asarray(pc.list_parent_indices(runs["prompt_agents"]))
    agents, versions = (
        pc.list_flatten(runs[name]).combine_chunks().dictionary_encode()
        for name in ("prompt_agents", "prompt_versions")
    )
    agent_of, version_of, sizes = np.asarray(agents.indices), np.asarray(versions.indices), column(runs, "span_count")
    for agent, _ in Counter(agent_of.tolist()).most_common(_MAX_AGENTS):
        version = np.full(len(runs), -1)
        version[places[agent_of == agent]] = version_of[agent_of == agent]
        ran = version >= 0
        sides = ran & ~sample.in_b, ran & sample.in_b
        if not all(side.any() for side in sides):
            continue
        before, after = (np.bincount(version[side], minlength=len(versions.dictionary)) / side.sum() for side in sides)
        old, new = int((after - before).argmin()), int((after - before).argmax())
        if after[new] <= before[new]:
            continue
        # The version was chosen for its change, so each of the agent's versions counts as a test.
        p = sample.among(ran).p_of_share(version[ran] == new) * np.count_nonzero(before + after)
        # The smallest run is the quickest to load.
        run_a, run_b = (
            runs["id"][int(np.where(side & (version == each), sizes, np.inf).argmin())].as_py()
            for side, each in zip(sides, (old, new), strict=True)
        )
        name, a, b = agents.dictionary[agent].as_py(), *(versions.dictionary[n].as_py() for n in (old, new))
        yield Swap(name, a, b, run_a, run_b, float(p), bool(before[old] == after[new] == 1))


def diff(reader: Reader, content: Content, swap: Swap, apps: Apps) -> PromptDiff | None:
    calls = []
    for run_id in (swap.run_a, swap.run_b):
        run = reader.run(run_id, apps)
        if run is None or (index := version_call(run, swap.agent)) is None:
            return None
        calls.append((run.steps[index].span_id, as_authored(content.prompt(run, index))))
    before, after = calls
    return diff_prompts(*after, *before)
