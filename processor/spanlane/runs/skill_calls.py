"""Each call of a skill, with what it and the steps beneath it used."""

from collections import Counter
from typing import TypeVar

from spanlane.runs.model import SkillCall, Step
from spanlane.runs.tree import Node, Tree

N = TypeVar("N", int, float)


def find_skill_calls(tree: Tree, steps: list[Step]) -> list[SkillCall]:
    """List the calls by their starts. A step holds only what no other accounts for, so nothing is summed twice."""
    step_of = dict(zip(tree.timeline, steps, strict=True))
    calls: dict[Node, SkillCall] = {}
    around: list[Node] = []
    open_skills: Counter[str | None] = Counter()

    def close() -> None:
        done = around.pop()
        open_skills[done.facts.skill] -= 1
        if around:
            _add(calls[around[-1]], calls[done])

    for node in tree.nodes:
        while around and (node.parent is None or node.depth <= around[-1].depth):
            close()
        step = step_of[node]
        if step.skill:
            calls[node] = _call(step, step.skill, recursive=open_skills[step.skill] > 0)
            open_skills[step.skill] += 1
            around.append(node)
        if around:
            _add(calls[around[-1]], step)
    while around:
        close()
    return [calls[node] for node in tree.timeline if node in calls]


def _call(step: Step, reference: str, recursive: bool) -> SkillCall:
    name, _, version = reference.partition("@")
    outcome = step.skill_outcome or step.status
    return SkillCall(step.span_id, name, version, outcome, step.agent, step.started_at, step.duration_ms, recursive)


def _add(call: SkillCall, part: Step | SkillCall) -> None:
    call.input_tokens = _plus(call.input_tokens, part.input_tokens)
    call.output_tokens = _plus(call.output_tokens, part.output_tokens)
    call.cost_usd = _plus(call.cost_usd, part.cost_usd)
    call.unpriced_calls += part.unpriced_calls


def _plus(one: N | None, other: N | None) -> N | None:
    return one if other is None else other if one is None else one + other
