"""The answer that an agent gives by calling a tool whose only job is to finish."""

import re

from spanlane.normalize.key_names import words
from spanlane.normalize.model import FINE, LLM, TOOL
from spanlane.normalize.values import clip, loads_object
from spanlane.runs.tree import Node

_is_finishing = re.compile(
    r"\b(final (answer|result|output|response)|(complete|finish) task|task (complete|done)|attempt completion"
    r"|submit answer)$|^(finish|done)$"
).search


def is_finishing(tool: str) -> bool:
    return bool(_is_finishing(words(tool)))


def finishing_answer(last: Node | None) -> str | None:
    """The arguments of a finishing tool that this step ran or asked for. A lone text is given without its name."""
    if last is None or last.outcome != FINE:
        return None
    arguments = None
    if last.kind == TOOL and is_finishing(last.facts.tool or ""):
        arguments = last.facts.input
    elif last.kind == LLM:
        arguments = next((call.content for call in last.facts.calls if call.name and is_finishing(call.name)), None)
    values = list(loads_object(arguments).values())
    if not arguments or not values:
        return None
    return clip(values[0] if len(values) == 1 and type(values[0]) is str else arguments)
