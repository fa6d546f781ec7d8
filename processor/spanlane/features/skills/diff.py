"""What changed between two versions, and whether code that calls the first can call the second."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from spanlane.features.skills.model import Dependencies, Field, Skill


class SkillChange(Struct):
    path: str
    kind: Literal["added", "removed", "changed"]
    before: Any
    after: Any
    breaking: bool
    message: str


class SkillDiff(Struct):
    breaking: bool
    changes: list[SkillChange]


def diff(old: Skill, new: Skill) -> SkillDiff:
    """No changes means the same content."""
    changes = [*_fields("input", old.inputs, new.inputs), *_fields("output", old.outputs, new.outputs)]
    if old.kind != new.kind:
        needs = "a model function" if new.kind == "prompt" else "code of its own"
        message = f"It is now a {new.kind} skill, so the app must give it {needs}"
        changes.append(_change("template", old.template, new.template, True, message))
    elif old.template != new.template:
        changes.append(_change("template", old.template, new.template, False, "The prompt changed, so answers may"))
    for kind in Dependencies.__struct_fields__:
        before, after, path = getattr(old.dependencies, kind), getattr(new.dependencies, kind), f"dependencies.{kind}"
        changes += (_change(path, name, None, False, f"No longer needs {name}") for name in before if name not in after)
        changes += (_change(path, None, name, False, f"Now needs {name}") for name in after if name not in before)
    for key in ("description", "examples"):
        if not _same(getattr(old, key), getattr(new, key)):
            changes.append(_change(key, getattr(old, key), getattr(new, key), False, f"The {key} changed"))
    return SkillDiff(any(change.breaking for change in changes), changes)


def _same(one: Any, other: Any) -> bool:
    """Unlike `==`, this tells true from 1."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def _change(path: str, before: Any, after: Any, breaking: bool, message: str) -> SkillChange:
    kind: Any = "added" if before is None else "removed" if after is None else "changed"
    return SkillChange(path, kind, before, after, breaking, message)


def _fields(side: str, old_fields: list[Field], new_fields: list[Field]) -> Iterator[SkillChange]:
    old, new = ({field["name"]: field for field in fields} for fields in (old_fields, new_fields))
    for name in old | new:
        path = f"{side}s.{name}"
        if name not in new:
            who = "pass it are refused" if side == "input" else "read it won't find it"
            yield _change(path, old[name], None, True, f"The {side} {name} is gone: callers that {who}")
        elif name not in old:
            must = side == "input" and new[name]["required"]
            yield _change(path, None, new[name], must, f"The {side} {name} is new{', and callers must pass it' * must}")
        else:
            for key in ("type", "items", "enum", "required", "default", "description"):
                before, after = old[name].get(key), new[name].get(key)
                if not _same(before, after):
                    breaking, what = _judge(key, side == "input", old[name], new[name])
                    yield _change(f"{path}.{key}", before, after, breaking, f"The {side} {name} {what}")
    before, after = [name for name in old if name in new], [name for name in new if name in old]
    if before != after:
        yield _change(f"{side}s", before, after, False, f"The {side}s are in another order")


def _judge(key: str, is_input: bool, old: Field, new: Field) -> tuple[bool, str]:
    """An input must go on taking all that it took, and an output must give nothing that it didn't."""
    inner, outer = (old, new) if is_input else (new, old)
    harm = "refuses values that it took" if is_input else "may have values that it never had"
    if key in ("type", "items"):
        fits = outer.get(key) is None or (inner.get(key), outer[key]) == ("integer", "number")
        what = f"changes {'type' if key == 'type' else 'its items'} from {old.get(key, 'any')} to {new.get(key, 'any')}"
        return not fits, what if fits else f"{what}, and so {harm}"
    if key == "enum":
        values = inner.get("enum", [True, False] if inner["type"] == "boolean" else None)
        fits = "enum" not in outer or (values is not None and set(values) <= set(outer["enum"]))
        return not fits, "lists other values" if fits else harm
    if key == "description":
        return False, "has another description"
    if is_input and key == "required":
        return new["required"], "must now be passed" if new["required"] else "is now optional"
    if not is_input and (old["required"] or "default" in old) and not (new["required"] or "default" in new):
        return True, "may now be missing"
    if key == "required":
        return False, "is now required" if new["required"] else "is now optional"
    if is_input and not old["required"] and not new["required"]:
        return False, "changes its default, which callers that leave it out will notice"
    return False, "changes its default"
