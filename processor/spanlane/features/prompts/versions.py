"""List each agent's prompt versions among some runs."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import asdict

from spanlane.analysis.prompt_diff import version_call
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import field_named
from spanlane.store.reader import Reader
from spanlane.store.records import rows
from spanlane.store.run_filters import Apps
from spanlane.store.stats import figures
from spanlane.store.stats.model import Figures
from spanlane.store.stats.selection import Selection

_MAX_AGENTS = 20
"""A stated version may be shared. It is listed under this many agents at most."""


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
    # The runs with no version form a group too.
    stats = figures.select(engine, selection, field_named("prompt"), "-runs", "", limit + 1)
    found = [(group.key, group) for group in stats.groups if group.key]
    groups = dict(found[:limit])
    if not groups:
        return Prompts([], False)
    # The smallest run is the quickest to load. A hash breaks ties, since one number compares faster than a pair.
    size = "bitShiftLeft(toUInt64(span_count), 32) + toUInt32(cityHash64(id))"
    table = engine.query(
        f"SELECT toString(prompt_agent), prompt_version, argMin(id, {size}) "
        f"FROM {selection.runs()} ARRAY JOIN mapKeys(prompts) AS prompt_agent, mapValues(prompts) AS prompt_version "
        "WHERE prompt_version IN {versions:Array(String)} GROUP BY prompt_agent, prompt_version "
        f"ORDER BY count() DESC, prompt_agent LIMIT {_MAX_AGENTS} BY prompt_version",
        {**selection.params, "versions": list(groups)},
    )
    smallest = list(rows(table))
    wanted: defaultdict[str, list[str]] = defaultdict(list)
    for agent, _, run_id in smallest:
        wanted[run_id].append(agent)
    examples = _examples(reader, apps, wanted)
    agents: defaultdict[str, list[Version]] = defaultdict(list)
    for agent, version, run_id in smallest:
        stated = {name: value for name, value in asdict(groups[version]).items() if name in Version.__struct_fields__}
        agents[agent].append(Version(id=version, example=examples.get((run_id, agent)), **stated))
    for versions in agents.values():
        versions.sort(key=lambda each: (each.first_seen, each.id), reverse=True)
    return Prompts([AgentPrompts(*each) for each in agents.items()], stats.more or len(found) > limit)


def _examples(reader: Reader, apps: Apps, wanted: dict[str, list[str]]) -> dict[tuple[str, str], Example]:
    """By run and agent, the call that gave the agent its version. `wanted` has each run's agents."""
    return {
        (run.run.id, agent): Example(run.run.id, run.steps[index].span_id)
        for run in reader.several(list(wanted), apps)
        for agent in wanted[run.run.id]
        if (index := version_call(run, agent)) is not None
    }
