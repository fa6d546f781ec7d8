"""MLflow Tracing, which JSON-encodes every value."""

import re

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, EMBEDDING, FAILED, HANDOFF, LLM, RETRIEVAL, TOOL, WORKFLOW, Facts, Failure
from spanlane.normalize.record import Record
from spanlane.normalize.values import label, loads_object

_KINDS = {
    "agent": AGENT,
    "llm": LLM,
    "chat_model": LLM,
    "tool": TOOL,
    "embedding": EMBEDDING,
    "retriever": RETRIEVAL,
    "workflow": WORKFLOW,
}
_is_method = re.compile(r"[A-Z]\w*\.[a-z_]\w*").fullmatch
_INPUTS, _OUTPUTS = "mlflow.spanInputs", "mlflow.spanOutputs"


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    if facts.kind == AGENT:
        if "mlflow.openai.agent_run_root" in attributes:
            config = loads_object(attributes.get("kwargs")).get("run_config")
            facts.session = facts.session or (label(config.get("group_id")) if type(config) is dict else None)
            facts.kind = WORKFLOW
        elif attributes.get(_INPUTS) == attributes.get(_OUTPUTS) == '""':
            facts.kind = WORKFLOW  # the OpenAI Agents SDK's trace()
        else:
            name = attributes.get("name") if _is_method(record.name) else record.name
            facts.agent = facts.agent or label(name and name.removesuffix(".run").removesuffix(".on_messages"))
        if attributes.get("mlflow.message.format") == '"pydantic_ai"':
            facts.session = facts.session or label(loads_object(attributes.get(_INPUTS)).get("conversation_id"))
            facts.may_take_over = True  # an output function has no span
    elif facts.kind == TOOL:
        facts.tool = facts.tool or label(attributes.get("name"))
    elif record.name == "Handoff" and (source := loads_object(attributes.get(_INPUTS)).get("from_agent")):
        facts.kind, facts.transfer_from = HANDOFF, label(source)
        facts.transfer_to = label(loads_object(attributes.get(_OUTPUTS)).get("to_agent"))


def _refine(record: Record, facts: Facts) -> None:
    if facts.kind == AGENT and str(record.attributes.get(_OUTPUTS)).startswith('{"output_type":'):
        facts.output = None  # For the OpenAI Agents SDK, MLflow records the answer's type in place of the answer.
    if facts.kind == TOOL and _is_method(facts.tool or ""):
        facts.tool = None  # the wrapper's name, not the tool's
    if facts.kind == TOOL and not facts.outcome and (facts.output or "").startswith("Error executing tool"):
        facts.outcome, facts.failure = FAILED, Failure(None, facts.output, None)  # CrewAI returns the exception


DIALECT = Dialect(
    markers=("mlflow.spanType",),
    kinds={"mlflow.spanType": _KINDS},
    fields=Fields(
        call_id=("tool_call_id",),
        model=("mlflow.llm.model", "model"),
        provider=("mlflow.llm.provider",),
        usage=("mlflow.chat.tokenUsage", "usage"),
        session=("mlflow.trace.session",),
        user=("mlflow.trace.user",),
        input=(_INPUTS,),
        output=(_OUTPUTS,),
    ),
    classify=_classify,
    refine=_refine,
)
