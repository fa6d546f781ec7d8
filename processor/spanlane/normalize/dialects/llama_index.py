"""LlamaIndex's agent workflows, which have no agent span: the name is in a step's input or output."""

import re

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.messages import plain
from spanlane.normalize.model import FAILED, LLM, STEP, TOOL, Facts, Failure
from spanlane.normalize.record import Record
from spanlane.normalize.transfers import transfer_target
from spanlane.normalize.values import clip, dumps, label, loads, loads_object, shrink

_NAME_KEY = "current_agent_name"
_name = re.compile(r"""(?:=|\\?": ?)\\?(["'])(.{1,256}?)\\?\1""").match


def _classify(record: Record, facts: Facts) -> None:
    method = record.name.rpartition(".")[2]
    if facts.kind == LLM and method.startswith(("_prepare_", "_extend_", "_get_")):
        facts.kind = STEP
    elif method == "run_agent_step":
        text = record.attributes.get("input.value") or record.attributes.get("mlflow.spanInputs", "")
        facts.turn_of = _agent_in(text)


def _agent_in(text: str) -> str | None:
    found = (at := text.rfind(_NAME_KEY)) >= 0 and _name(text, at + len(_NAME_KEY))
    return label(loads(f'"{found[2]}"')) if found else None


def _refine_traceloop(record: Record, facts: Facts) -> None:
    """Every step has the same name, and one that raises is never exported. What it returned tells what it was."""
    if facts.kind != STEP or not record.name.endswith(("Agent.task", "Workflow.task")):
        return
    text = record.attributes.get("traceloop.entity.output", "")
    call = loads_object(text) if text.startswith('{"tool_name"') else {}
    if type(result := call.get("tool_output")) is not dict or not (tool := label(call["tool_name"])):
        facts.turn_of = _agent_in(text)
        return
    arguments = call.get("tool_kwargs")
    facts.kind, facts.tool, facts.call_id = TOOL, tool, label(call.get("tool_id"))
    facts.input = dumps(shrink(arguments)) if type(arguments) is dict else None
    facts.output = clip(plain(result.get("blocks") or ""))
    facts.transfer_to = transfer_target(tool, arguments)
    if result.get("is_error") is True:
        facts.outcome, facts.failure = FAILED, Failure(None, facts.output, None)


DIALECT = Dialect(library="llama_index", markers=("mlflow.spanType",), classify=_classify)
TRACELOOP = Dialect(library="opentelemetry.instrumentation.llamaindex", refine=_refine_traceloop)
