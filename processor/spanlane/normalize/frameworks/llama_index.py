"""LlamaIndex's agent workflows, which have no agent span: the name is in a step's input or output."""

import re

from spanlane.normalize.error_results import error_in
from spanlane.normalize.evidence import TurnOf
from spanlane.normalize.messages import plain
from spanlane.normalize.model import (
    FAILED,
    LLM,
    STEP,
    TOOL,
    Facts,
    Failure,
)
from spanlane.normalize.rule import CLASSIFY, REFINE, Reading, rule
from spanlane.normalize.transfers import transfer_target
from spanlane.normalize.values import clip, dumps, label, loads, loads_object, shrink

_NAME_KEY = "current_agent_name"
_name = re.compile(r"""(?:=|\\?": ?)\\?(["'])(.{1,256}?)\\?\1""").match


@rule(CLASSIFY, LLM, scopes=("llama_index",), conventions=("mlflow",))
def helper(span: Reading, facts: Facts) -> None:
    """A method that only prepares a model call is not one."""
    if span.name.rpartition(".")[2].startswith(("_prepare_", "_extend_", "_get_")):
        facts.kind = STEP


@rule(CLASSIFY, scopes=("llama_index",), conventions=("mlflow",))
def agent_step(span: Reading, facts: Facts) -> None:
    """The input of `run_agent_step` names the agent whose turn it is."""
    if span.name.endswith("run_agent_step"):
        facts.agent_evidence = _turn_in(span.input_text() or "")


@rule(REFINE, STEP, scopes=("opentelemetry.instrumentation.llamaindex",))
def task_result(span: Reading, facts: Facts) -> None:
    """Every step of the workflow has the same name, so what it returned tells what it was."""
    if not span.name.endswith(("Agent.task", "Workflow.task")):
        return
    text = span.output_text() or ""
    call = loads_object(text) if text.startswith('{"tool_name"') else {}
    if type(result := call.get("tool_output")) is not dict or not (tool := label(call["tool_name"])):
        facts.agent_evidence = _turn_in(text)
        return
    arguments = call.get("tool_kwargs")
    facts.kind, facts.tool, facts.call_id = TOOL, tool, label(call.get("tool_id"))
    facts.input = dumps(shrink(arguments)) if type(arguments) is dict else None
    returned = plain(result.get("blocks") or "")
    facts.output, facts.error_result = clip(returned), error_in(returned)
    facts.transfer_to = transfer_target(tool, arguments)
    if result.get("is_error") is True:
        facts.outcome, facts.failure = FAILED, Failure(None, facts.output, None)


def _turn_in(text: str) -> TurnOf | None:
    found = (at := text.rfind(_NAME_KEY)) >= 0 and _name(text, at + len(_NAME_KEY))
    agent = label(loads(f'"{found[2]}"')) if found else None
    return TurnOf(agent) if agent else None
