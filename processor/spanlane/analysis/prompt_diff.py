"""What a model call was sent, and how that changed since its agent's call before."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from spanlane.analysis.call_layers import call_layers, layers_of_call
from spanlane.analysis.detail import StepDetail
from spanlane.analysis.diff import Change, Piece, diff_json, diff_text
from spanlane.normalize.messages import Json, has_content, text_of
from spanlane.normalize.model import AGENT, LLM
from spanlane.normalize.prompt_text import authored
from spanlane.normalize.requests import tools_of
from spanlane.runs.model import Assembled
from spanlane.runs.prompts import recorded_parts


class Prompt(Struct):
    system: str
    messages: list[Json]
    tools: dict[str, Any]


class PromptDiff(Struct):
    span_id: str
    previous_span_id: str | None
    state: Literal["changed", "unchanged", "first_call", "not_captured", "previous_not_captured"]
    system: list[Piece] = []
    messages: list[Change] = []
    roles: list[str] = []
    """Of this call's messages, which the paths in `messages` count."""
    tools: list[Change] = []
    tools_recorded: bool = False


def prompt_of(layers: Sequence[StepDetail]) -> Prompt:
    """Each part from the first of a call's layers that recorded it."""
    prompts = list(map(_prompt, layers))
    return Prompt(
        next((each.system for each in prompts if each.system), ""),
        next((each.messages for each in prompts if each.messages), []),
        next((each.tools for each in prompts if each.tools), {}),
    )


def _prompt(layer: StepDetail) -> Prompt:
    holders = (layer.attributes, *(event.attributes for event in layer.events))
    tools: dict[str, Any] = next(filter(None, map(tools_of, holders)), {})
    system, messages = [], []
    for message in layer.input_messages or ():
        if message["role"] == "system":
            system.append(text_of(message))
        else:
            messages.append(message)
    return Prompt("\n".join(filter(None, system)), messages if has_content(messages) else [], tools)


def previous_call(run: Assembled, index: int) -> int | None:
    """In the same turn if there is one, so that two copies of an agent that run side by side are kept apart."""
    step = run.steps[index]
    earlier = [n for n in range(index) if run.steps[n].kind == LLM and run.steps[n].agent == step.agent]
    own = [n for n in earlier if run.steps[n].agent_run == step.agent_run]
    ended = (n for n in reversed(earlier) if run.sources[n].end <= step.started_at)
    return own[-1] if own else next(ended, None)


def layers_of(run: Assembled, index: int) -> list[int]:
    """A model call, then the spans in which other layers recorded it, then its agent's, which may list the tools."""
    turn = run.steps[index].agent_run
    owner = None if turn is None else run.agent_runs[turn].span_id
    agent = (n for n, step in enumerate(run.steps) if step.span_id == owner and step.kind == AGENT)
    return [index, *(layer.place for layer in layers_of_call(run, index)), *agent]


def version_call(run: Assembled, agent: str) -> int | None:
    """The place of the model call from which an agent's prompt version comes."""

    def recorded(index: int) -> list[bool]:
        places = [index, *(layer.place for layer in call_layers(run).get(index, ()))]
        return [any(part) for part in zip(*(recorded_parts(run.sources[n].facts) for n in places), strict=True)]

    calls = [
        n
        for n, step in enumerate(run.steps)
        if step.kind == LLM and (step.agent or run.sources[n].facts.service) == agent
    ]
    return max(calls, key=recorded, default=None)


def as_authored(prompt: Prompt) -> Prompt:
    """Only what a version is derived from."""
    return Prompt(authored(prompt.system), [], prompt.tools)


def diff_prompts(span_id: str, now: Prompt, previous_id: str | None, before: Prompt | None) -> PromptDiff:
    result = PromptDiff(span_id, previous_id, "first_call", roles=[message["role"] for message in now.messages])
    result.tools_recorded = bool(now.tools or (before and before.tools))
    # A call whose content is missing may have had tools all the same.
    if before and all(each.tools or each.system or each.messages for each in (before, now)):
        result.tools = diff_json(before.tools, now.tools)
    if not (now.system or now.messages):
        result.state = "not_captured"
    elif before and not (before.system or before.messages):
        result.state = "previous_not_captured"
    elif before:
        result.system = diff_text(before.system, now.system) if before.system != now.system else []
        result.messages = diff_json(before.messages, now.messages)
        result.state = "changed" if result.system or result.messages or result.tools else "unchanged"
    return result
