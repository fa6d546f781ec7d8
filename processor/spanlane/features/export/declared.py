"""Which names of agents and tools come from a program's code.

A span's name may be built from a user's words, and a model may make up any name. So a name counts only where a record
declares it: in an attribute that exists to hold it, or among the tools that a model was offered.
"""

import re
from collections.abc import Iterable

from spanlane.features.export.sources import Evidence
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.event_senders.restating import restate
from spanlane.normalize.record import STATUS_ERROR, Record
from spanlane.normalize.transfers import transfer_target
from spanlane.normalize.values import fold, label, loads, loads_object
from spanlane.runs.model import OK, Assembled

_DESCRIPTIONS = ("gen_ai.tool.description", "tool.description")
_is_definition = re.compile(
    r"gen_ai\.tool\.definitions|ai\.prompt\.tools|mlflow\.chat\.tools|llm\.tools\.\d+\.tool\.json_schema"
).fullmatch
_is_offered_name = re.compile(r"(?:llm|gen_ai)\.request\.(?:functions|tools)\.\d+\.name").fullmatch
_REQUESTS = ("llm.invocation_parameters", "request_data", "langfuse.observation.input", "mlflow.spanInputs")
"""Attributes that may hold a whole request, with its `tools`."""
_conventional = re.compile(r"(?:invoke_agent|execute_tool|tools/call) (\S+)").fullmatch


def declared_names(run: Assembled, evidence: Evidence, records: Iterable[Record]) -> tuple[set[str], set[str]]:
    """Return the names of the run's agents and of its tools, reading `records` only until all are accounted for."""
    agents, tools = set(run.run.agents) - evidence.agents, set(run.run.tools)
    worked = {step.tool for step in run.steps if step.status == OK}
    # A framework may open a span for a tool that a model only imagined. Such a call never succeeds.
    only_requested = evidence.asked - worked
    tools -= evidence.asked & worked
    name_keys = {key for each in CONVENTIONS for key in each.fields.agent + each.fields.own_name + each.fields.tool}
    name_keys.add("executor.id")
    for record in records:
        if not (agents or tools):
            break
        attributes = record.attributes
        # An event sender also logs calls of tools that don't exist, but those never succeed.
        if (restated := restate(record)) and restated.record.status != STATUS_ERROR and not restated.logged.started:
            attributes = attributes | restated.record.attributes
        stated = {label(attributes[key]) for key in name_keys.intersection(attributes)}
        if found := _conventional(record.name):
            stated.add(found[1])
        agents.difference_update(_graph_nodes(attributes))
        offered = _offered(attributes)
        is_described = any(attributes.get(key) for key in _DESCRIPTIONS)
        tools.difference_update(offered, stated if is_described else stated - only_requested)
        if not {"gen_ai.tool.name", "tool.name"}.intersection(attributes):
            agents.difference_update(stated)
    real_tools = set(run.run.tools) - tools
    # An agent may be offered to another as a tool, or as the target of a transfer.
    reached = {fold(transfer_target(tool, None) or tool) for tool in real_tools}
    return {name for name in run.run.agents if name not in agents or fold(name) in reached}, real_tools


def _graph_nodes(attributes: dict[str, str]) -> set[str | None]:
    """LangGraph's nodes are named in code, and an agent that is a node has that name."""
    nodes = [text for key, text in attributes.items() if key.endswith(".langgraph_node")]
    return set(map(label, [*nodes, loads_object(attributes.get("metadata")).get("langgraph_node")]))


def _offered(attributes: dict[str, str]) -> set[str | None]:
    definitions: list[object] = []
    for key, text in attributes.items():
        if _is_offered_name(key):
            definitions.append({"name": text})
        elif _is_definition(key) or (key in _REQUESTS and '"tools"' in text):
            value = loads_object(text).get("tools") if key in _REQUESTS else loads(text)
            definitions += value if type(value) is list else [value]
    return set(map(_name_of, definitions))


def _name_of(definition: object) -> str | None:
    if isinstance(definition, str):
        definition = loads(definition)
    if not isinstance(definition, dict):
        return None
    function = definition.get("function")
    return label((function if isinstance(function, dict) else definition).get("name"))
