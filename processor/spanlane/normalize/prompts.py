"""Read what a span says of its prompt's version: the one stated, and hashes of its system prompt and its tools."""

from xxhash import xxh32_intdigest

from spanlane.common.memo import Memo
from spanlane.normalize.content import Content
from spanlane.normalize.digests import role_and_text
from spanlane.normalize.messages import message, text_of
from spanlane.normalize.model import LLM, Facts
from spanlane.normalize.offered_tools import OfferedTools
from spanlane.normalize.prompt_text import authored
from spanlane.normalize.values import ABSENT, first, label, loads

_BUDGET = 4 << 20


def read_prompt(content: Content, tools: OfferedTools | None, facts: Facts) -> None:
    """This reads a model call or an agent's span, which may list the tools for its calls."""
    if content.plan.details.get("prompt_version") and (version := label(content.detail("prompt_version"))):
        facts.prompt_version = f"{label(content.detail('prompt_name')) or ''}@{version}"
    facts.tools_hash = tools.hash if tools else None
    if facts.kind == LLM and (text := _system_text(content)):
        facts.system_hash = _system_hashes[text]


def _system_text(content: Content) -> str:
    keys = content.plan.fields.system
    if keys and (stated := first(content.attributes, keys)) and (text := _instructions[stated]):
        return text
    texts = []
    for raw in content.opening():
        if type(raw) is dict and raw.get("role") == "user":
            break
        role, text = role_and_text(raw)
        if role != "system":
            break
        if text not in ABSENT:
            texts.append(text)
    return "\n".join(texts)


def _hash_system(text: str) -> int:
    """Wrapping the lines anew is no edit."""
    return xxh32_intdigest(authored(text).replace("\n", " ").encode())


def _read_instructions(stated: str) -> str:
    return text_of(message({"role": "system", "content": loads(stated)}, "system"))


_instructions: Memo[str, str] = Memo(_read_instructions, len, _BUDGET)
_system_hashes: Memo[str, int] = Memo(_hash_system, len, _BUDGET)
