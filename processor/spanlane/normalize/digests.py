"""Small hashes, by which assembly tells whether content that it never sees has changed."""

from typing import Any

from xxhash import xxh3_64_intdigest

from spanlane.normalize.content import Content
from spanlane.normalize.messages import message
from spanlane.normalize.model import Prefix
from spanlane.normalize.values import dumps, first

CACHEABLE_TOKENS = 1024
CACHEABLE_CHARACTERS = 4 * CACHEABLE_TOKENS
_START, _ENDING = 400, 200


def digest(text: str) -> int:
    """Two bytes are enough, as only neighbours are compared."""
    return xxh3_64_intdigest(text.encode()) & 0xFFFF


def prefix_of(content: Content) -> Prefix | None:
    opening = content.opening()
    if not opening and not content.plan.fields.system:
        return None
    system = first(content.attributes, content.plan.fields.system) or ""
    request = ""
    for raw in opening:
        role, text = role_and_text(raw)
        if role != "system":
            request = text
            break
        system += text
    whole, ending = digest(system), digest(system[-_ENDING:])
    early = digest(system[:CACHEABLE_CHARACTERS]) if len(system) > CACHEABLE_CHARACTERS else whole
    wording = xxh3_64_intdigest(system[:_START].encode().translate(None, b"0123456789abcdef")) & 0xFFFF
    return Prefix(whole, early, wording, ending, len(system), digest(request), content.input_count())


def role_and_text(raw: Any) -> tuple[str, str]:
    if type(raw) is dict and raw.get("role") in ("system", "user"):
        # Most are one piece of text, which needs no converting.
        parts = raw.get("parts")
        holder = parts[0] if type(parts) is list and len(parts) == 1 and type(parts[0]) is dict else raw
        if type(text := holder.get("content")) is str:
            return raw["role"], text
    said = message(raw, "user")
    texts = (text if type(text := part.get("content")) is str else dumps(part) for part in said["parts"])
    return said["role"], "\n".join(texts)
