"""List each agent's prompt versions among some runs."""

from collections import defaultdict

from msgspec import Struct

from spanlane.analysis.prompt_diff import version_call
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import field_named
from spanlane.store.reader import Reader
from spanlane.store.records import rows
from spanlane.store.run_filters import Apps
from spanlane.store.stats import figures
from spanlane.store.stats.model import Figures
from spanlane.store.stats.selection import Selection, term_for

_MAX_AGENTS = 20
"""A stated version may be shared. It is listed under this many agents at most."""
_COUNT_DIGITS = 10


class Example(Struct):
    run_id: str
    span_id: str


class Version(Figures, kw_only=True):
    """The figures are those of the whole runs that have the version."""

    id: str
    term: str
    example: Example | None
    """A model call with this prompt. There is none if its run was removed while the list was made."""


class AgentPrompts(Struct):
    agent: str
    versions: list[Version]
    """The one that appeared last comes first."""


class Prompts(Struct):
    agents: list[AgentPrompts]
    more: bool
    """The limit left out the versions with the fewest runs."""


def select(engine: Engine, reader: Reader, selection: Selection, apps: Apps, limit: int) -> Prompts:
    prompt = field_named("prompt")
    # Each agent's example comes from its smallest run, which is the quickest to load.
    sized = f"concat(leftPad(toString(span_count), {_COUNT_DIGITS}, '0'), id)"
    smallest = "minMap(mapApply((agent, _) -> (toString(agent), sized), mapFilter((_, v) -> v = version, prompts)))"
    table = engine.query(
        f"SELECT version, arraySlice(mapKeys({smallest}), 1, {_MAX_AGENTS}), "
        f"arraySlice(mapValues({smallest}), 1, {_MAX_AGENTS}), {', '.join(figures.FIGURES.values())} "
        f"FROM (SELECT *, {figures.EACH_RUN}, {sized} AS sized FROM {selection.runs()}) "
        f"ARRAY JOIN {prompt.sql} AS version WHERE version != '' "
        f"GROUP BY version ORDER BY count() DESC, version LIMIT {limit + 1:d}",
        selection.params,
    )
    found = list(rows(table))[:limit]
    if not found:
        return Prompts([], False)
    scores = figures.mean_scores(engine, selection, prompt, [version for version, *_ in found])
    listed: list[tuple[str, str, Version]] = []
    wanted: defaultdict[str, list[str]] = defaultdict(list)
    for version, its_agents, runs, *values in found:
        stated, term = figures.by_name(values), term_for(prompt, version)
        for agent, sized_id in zip(its_agents, runs, strict=True):
            run_id = sized_id[_COUNT_DIGITS:]
            listed.append(
                (run_id, agent, Version(id=version, term=term, scores=scores[version], example=None, **stated))
            )
            wanted[run_id].append(agent)
    examples = _examples(reader, apps, wanted)
    agents: defaultdict[str, list[Version]] = defaultdict(list)
    for run_id, agent, each in listed:
        each.example = examples.get((run_id, agent))
        agents[agent].append(each)
    for versions in agents.values():
        versions.sort(key=lambda each: (each.first_seen, each.id), reverse=True)
    return Prompts([AgentPrompts(*each) for each in agents.items()], table.num_rows > limit)


def _examples(reader: Reader, apps: Apps, wanted: dict[str, list[str]]) -> dict[tuple[str, str], Example]:
    """By run and agent, the call that gave the agent its version. `wanted` has each run's agents."""
    return {
        (run.run.id, agent): Example(run.run.id, run.steps[index].span_id)
        for run in reader.several(list(wanted), apps)
        for agent in wanted[run.run.id]
        if (index := version_call(run, agent)) is not None
    }
