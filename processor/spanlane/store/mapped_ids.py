"""SQL for the users and sessions that a mapping finds in stored records, which may be older than the mapping."""

from spanlane.normalize.convention import POINTER, Convention
from spanlane.store.engines import wire


def mapped_ids(mapping: Convention, kind: str) -> str:
    """An array of texts, some of which may be empty."""
    texts = ", ".join(array for key in getattr(mapping.fields, kind) for array in _texts(key)) or "['']"
    if not (mapping.markers or mapping.scopes):
        return f"arrayConcat({texts})"
    applies = [f"mapContains(attributes, {wire.quote(key)})" for key in mapping.markers]
    applies += [f"position(JSONExtractString(toString(scope), 'name'), {wire.quote(s)}) > 0" for s in mapping.scopes]
    return f"if({' OR '.join(applies)}, arrayConcat({texts}), [''])"


def _texts(key: str) -> list[str]:
    """Arrays of one text each, for the places where `pointers.follow` looks."""
    attribute, _, path = key.partition(POINTER)
    found = [f"[attributes[{wire.quote(key)}]]"]
    holder = f"[attributes[{wire.quote(attribute)}]]"
    while path:
        found.append(_step(holder, path))
        step, _, path = path.partition(".")
        holder = _step(holder, step)
    return found


def _step(holder: str, name: str) -> str:
    inner = f"JSONExtractString(json, {wire.quote(name)})"
    if name.removeprefix("-").isdecimal():
        position = int(name) if int(name) < 0 else int(name) + 1
        inner = f"if(startsWith(json, '['), JSONExtractString(json, {position}), {inner})"
    return f"arrayMap(json -> {inner}, {holder})"
