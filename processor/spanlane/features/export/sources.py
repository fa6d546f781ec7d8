"""What a redacted export says of a step beyond what the step itself holds."""

from collections.abc import Iterable
from sys import intern
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from spanlane.normalize.evidence import TurnOf
from spanlane.normalize.model import Call, Facts, Failure, Span, Usage
from spanlane.runs.model import Step
from spanlane.runs.outcomes import settle_steps
from spanlane.runs.repairs.layers import merge_layers
from spanlane.runs.tree import Node, Tree

_NAMES = ("service", "environment", "library", "kind", "session", "user", "agent", "tool", "model", "provider")


class Traits(Struct, frozen=True, gc=False):
    """These describe a call, whichever of its layers recorded them. Many steps of a run have the same traits."""

    service: str
    environment: str
    remote_parent: bool
    provider: str | None
    requested_model: str | None
    usage_details: Usage | None
    """This is the call's usage, less the counts that the step has."""
    has_usage: bool
    delegates_to: str | None
    transfer_from: str | None
    transfer_to: str | None
    skill_outcome: str | None
    error_class: str | None


class Source(Struct, gc=False):
    step: Step
    fingerprint: int
    start: int
    end: int
    traits: Traits


class Evidence(Struct):
    """What the summaries of a run's records say about its names."""

    agents: set[str | None]
    """The agents that a framework's own state names."""
    asked: set[str | None]
    """The tools that a model asked for."""
    ids: set[str]
    """The ids of users and sessions."""


def sources_of(steps: list[Step], spans: Iterable[Span]) -> tuple[list[Source], Evidence]:
    """Each step's source, and the evidence about names. No text of `spans` is held."""
    waiting: dict[str, list[Step]] = {}
    for step in reversed(steps):
        waiting.setdefault(step.span_id, []).append(step)
    # A step's own span may lack the provider or the cache counts that another layer of the same call had.
    tree = Tree(_without_text(span) for span in spans if span.span_id in waiting)
    settle_steps(tree)
    merge_layers(tree)
    facts = [node.facts for node in tree.nodes]
    evidence = Evidence(
        {each.within for each in facts}
        | {turn.agent for each in facts if isinstance(turn := each.agent_evidence, TurnOf)},
        {call.name for each in facts for call in each.calls},
        {name for each in facts for name in (each.user, each.session) if name},
    )
    shared: dict[Traits, Traits] = {}
    sources = []
    for node in tree.timeline:
        node.parent = None  # Without cycles, the tree is freed at once.
        if namesakes := waiting[node.span.span_id]:
            traits = _traits(node)
            traits = shared.setdefault(traits, traits)
            sources.append(Source(namesakes.pop(), node.span.fingerprint, node.start, node.end, traits))
    return sources, evidence


def _without_text(span: Span) -> Span:
    """Layers are matched by their inputs, so those stay equal where they were. Repeated names are held once."""
    facts = span.facts
    names: dict[str, Any] = {name: intern(value) for name in _NAMES if (value := getattr(facts, name))}
    bare: Facts = replace(
        facts,
        input=facts.input and xxh3_64_hexdigest(facts.input.encode()),
        output=None,
        calls=tuple(Call(None, intern(call.name), None) for call in facts.calls if call.name),
        failure=facts.failure and Failure(facts.failure.type, facts.failure.message and "withheld", None),
        error_result=None,
        stated=(),
        prefix=None,
        **names,
    )
    return replace(span, parent_id=intern(span.parent_id), name=intern(span.name), facts=bare)


def _traits(node: Node) -> Traits:
    facts = node.facts
    return Traits(
        facts.service,
        facts.environment,
        facts.remote_parent,
        facts.provider,
        facts.requested_model,
        replace(node.usage, input=None, output=None, cache_read=None) if node.usage else None,
        node.usage is not None,
        facts.delegates_to,
        facts.transfer_from,
        facts.transfer_to,
        facts.skill_outcome,
        node.failure.type if node.failure else None,
    )
