"""LlamaIndex's agent workflows, which have no agent span: the name is in the repr of a step's input."""

import re

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import LLM, STEP, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label, loads

_NAME_KEY = "current_agent_name="
_name = re.compile(r"""\\?(["'])(.{1,256}?)\\?\1""").match


def _classify(record: Record, facts: Facts) -> None:
    method = record.name.rpartition(".")[2]
    if facts.kind == LLM and method.startswith(("_prepare_", "_extend_", "_get_")):
        facts.kind = STEP
    elif method == "run_agent_step":
        text = record.attributes.get("input.value") or record.attributes.get("mlflow.spanInputs", "")
        if (at := text.rfind(_NAME_KEY)) >= 0 and (found := _name(text, at + len(_NAME_KEY))):
            facts.turn_of = label(loads(f'"{found[2]}"'))


DIALECT = Dialect(library="llama_index", markers=("mlflow.spanType",), classify=_classify)
