"""An Agent Skills `SKILL.md` as the contract of a prompt skill."""

import re
from typing import Any

from spanlane.features.skills import document
from spanlane.features.skills.model import Invalid

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_CONTRACT_ONLY = ("inputs", "outputs", "template")


def contract_of(text: str) -> dict[str, Any] | None:
    """Return None unless the text is front matter and a body."""
    if not (opening := _OPENING.match(text)) or not (closing := _CLOSING.search(text, opening.end())):
        return None
    front, body = document.parse(text[: closing.start()]), text[closing.end() :].strip()
    if not body or not isinstance(front, dict):
        return None
    for key in _CONTRACT_ONLY:
        if key in front:
            raise Invalid(key, "a SKILL.md declares none. Write the skill as one YAML document, with a template")
    metadata = front.get("metadata")
    stated = metadata.get("version") if isinstance(metadata, dict) else None
    version = document.typed(stated or front.get("version") or "1", "string")
    # The format has no rule for versions, and its own example is "1.0".
    if isinstance(version, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", version):
        version += ".0" * (2 - version.count("."))
    return {
        "name": front.get("name"),
        "version": version,
        "description": front.get("description"),
        "inputs": [{"name": "request", "type": "string"}],
        "outputs": [{"name": "response", "type": "string"}],
        "template": body.replace("{", "{{").replace("}", "}}") + "\n\n{request}",
    }
