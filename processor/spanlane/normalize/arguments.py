"""Check a requested tool call against the JSON Schema that its model was given.

Schemas come from senders and are checked on the write path, so the work is bounded. Only keywords about shape are
read: no pattern is run and no reference is fetched. Whatever can't be judged passes.
"""

from typing import Any

from spanlane.normalize.messages import Json
from spanlane.normalize.values import clip, literal

_MAX_STEPS, _MAX_DEPTH = 2000, 20
_LISTS = ("type", "enum", "required")
"""A long list under one of these keywords counts as several steps."""
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}


def schema_violation(arguments: Any, schema: Json) -> str | None:
    """The first thing that is wrong, as a clause that quotes none of the values."""
    if type(arguments) is str and arguments.startswith("{") and arguments.endswith("}"):
        arguments = literal(arguments)
        if type(arguments) is str:
            return "they are not valid JSON"
    # Any other text is the input of a free-form tool, or was cut or withheld by the sender.
    return _Check(schema).violation(arguments, schema, "", 0) if type(arguments) is dict else None


class _Check:
    def __init__(self, root: Json) -> None:
        self._root, self._steps = root, 0

    def violation(self, value: Any, schema: Any, path: str, depth: int) -> str | None:
        self._steps += 1
        if type(schema) is not dict or depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            return None
        for keyword in _LISTS:
            if type(listed := schema.get(keyword)) is list:
                self._steps += len(listed) // 8
        if value is None and schema.get("nullable"):
            return None
        if type(reference := schema.get("$ref")) is str:
            return self.violation(value, self._referred(reference), path, depth + 1)
        if wrong := _wrong_value(value, schema):
            return f"{path or 'the whole'} {wrong}"
        if type(choices := schema.get("anyOf") or schema.get("oneOf")) is list and choices:
            faults = (self.violation(value, choice, path, depth + 1) for choice in choices)
            if all(faults):
                return f"{path or 'the whole'} fits none of its allowed forms"
        if type(value) is dict:
            return self._in_object(value, schema, f"{path}." if path else "", depth + 1)
        if type(value) is list and "prefixItems" not in schema:
            for item in value[: max(0, _MAX_STEPS - self._steps)]:
                if found := self.violation(item, schema.get("items"), f"{path}[]", depth + 1):
                    return found
        return None

    def _in_object(self, value: Json, schema: Json, prefix: str, depth: int) -> str | None:
        required, properties = schema.get("required"), schema.get("properties")
        for name in required if type(required) is list else ():
            if type(name) is str and name not in value:
                return f"{prefix}{name} is missing"
        if type(properties) is not dict:
            return None
        is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        self._steps += len(value) // 8
        for name, inner in value.items():
            if name in properties:
                if found := self.violation(inner, properties[name], f"{prefix}{name}", depth):
                    return found
            elif is_closed:
                return f"{prefix}{clip(str(name), 60)} is not a parameter"
        return None

    def _referred(self, reference: str) -> Any:
        start, *names = reference.split("/", _MAX_DEPTH)
        found: Any = self._root if start == "#" else None
        for name in names:
            found = found.get(name) if type(found) is dict else None
        return found


def _wrong_value(value: Any, schema: Json) -> str | None:
    if stated := schema.get("type"):
        names = stated if type(stated) is list else (stated,)
        if not any(_is_of_type(value, name) for name in names):
            return f"is not of type {' or '.join(names).lower()}"
    allowed = [schema["const"]] if "const" in schema else schema.get("enum")
    if type(allowed) is list and allowed and value not in allowed:
        return "is not one of the allowed values"
    if type(value) in _TYPES["number"]:
        if type(least := schema.get("minimum")) in _TYPES["number"] and value < least:
            return f"is below the minimum of {least}"
        if type(most := schema.get("maximum")) in _TYPES["number"] and value > most:
            return f"is above the maximum of {most}"
    return None


def _is_of_type(value: Any, name: Any) -> bool:
    """Gemini writes types in capitals. A type that JSON Schema doesn't have, such as `any`, fits everything."""
    types = _TYPES.get(name.lower()) if type(name) is str else None
    return not types or type(value) in types or (int in types and type(value) is float and value.is_integer())
