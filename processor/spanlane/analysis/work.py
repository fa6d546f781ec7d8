"""Decide which steps are the agents' work, and under what each belongs. `spanlane show` and the run page both ask."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple, Protocol

from spanlane.analysis.call_tree import TOP
from spanlane.normalize.model import EMBEDDING, LLM, RETRIEVAL, TOOL
from spanlane.runs.model import Assembled

WORK = (LLM, TOOL, EMBEDDING, RETRIEVAL)


class StepLike(Protocol):
    span_id: str
    kind: str
    name: str
    agent_run: int | None
    model: str | None
    tool: str | None


class TurnLike(Protocol):
    index: int
    parent: int | None
    called_by: str | None


class Arrangement(NamedTuple):
    """A node is a step's place. The agents' turns are numbered after the steps."""

    parents: dict[int, int]
    """Only the nodes that are shown have a parent. These links may form a cycle."""
    homes: dict[str, int]
    """Each span id leads to the node that stands for the span, or else to the one that it worked for."""


def title(step: StepLike) -> str:
    return (step.model if step.kind in (LLM, EMBEDDING) else step.tool if step.kind == TOOL else None) or step.name


def title_in(run: Assembled, step: StepLike) -> str:
    """Like `title`, but the span of an agent's turn has the agent's name."""
    if "agents by span" not in run.memo:
        run.memo["agents by span"] = {turn.span_id: turn.agent for turn in reversed(run.agent_runs)}
    agents: dict[str, str] = run.memo["agents by span"]
    return title(step) if step.kind in WORK else agents.get(step.span_id, step.name)


def arrange(
    steps: Sequence[StepLike], walk: Iterable[tuple[int, int]], turns: Sequence[TurnLike], also: Container[int]
) -> Arrangement:
    """Put each agent's work under it, and each nested agent under the tool that ran it.

    `walk` gives each step's place and its parent's, parents first. `also` has the other steps to show.
    """
    nodes: dict[int | None, int] = {turn.index: node for node, turn in enumerate(turns, len(steps))}
    parents: dict[int, int] = {}
    homes: dict[str, int] = {}
    # Walking the sender's tree finds the tool, if any, inside which an agent's step ran.
    enclosing: dict[int, int] = {}
    for place, parent in walk:
        step = steps[place]
        if parent in enclosing and steps[parent].agent_run == step.agent_run:
            owner = enclosing[place] = enclosing[parent]
        else:
            owner = nodes.get(step.agent_run, TOP)
        if step.kind in WORK or place in also:
            parents[place] = owner
            owner = enclosing[place] = place
        if owner != TOP:
            homes.setdefault(step.span_id, owner)
    for turn in turns:
        parents[nodes[turn.index]] = homes.get(turn.called_by or "", nodes.get(turn.parent, TOP))
    return Arrangement(parents, homes)
