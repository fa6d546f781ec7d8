"""What changed between two versions, and whether code that calls the first can call the second."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from spanlane.features.skills.model import Dependencies, Field, Skill
from spanlane.features.skills.values import LENGTHS, LIMITS, RANGES, Shape, bounds, inner, limits_in_words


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


def _fields(side: str, old_fields: list[Field], new_fields: list[Field], owner: str = "") -> Iterator[SkillChange]:
    """`owner` is the place of the object that has these fields, if they are nested."""
    old, new = ({field["name"]: field for field in fields} for fields in (old_fields, new_fields))
    for name in old | new:
        place = f"{owner}.{name}" if owner else name
        path = f"{side}s.{place}"
        if name not in new:
            who = "pass it are refused" if side == "input" else "read it won't find it"
            yield _change(path, old[name], None, True, f"The {side} {place} is gone: callers that {who}")
        elif name not in old:
            must = side == "input" and new[name]["required"]
            yield _change(
                path, None, new[name], must, f"The {side} {place} is new{', and callers must pass it' * must}"
            )
        else:
            yield from _shapes(side, place, old[name], new[name])
    before, after = [name for name in old if name in new], [name for name in new if name in old]
    if before != after:
        path, what = (f"{side}s.{owner}", f"fields of the {side} {owner}") if owner else (f"{side}s", f"{side}s")
        yield _change(path, before, after, False, f"The {what} are in another order")


def _shapes(side: str, place: str, old: Shape, new: Shape) -> Iterator[SkillChange]:
    for key in (
        "type",
        "properties",
        "items",
        "values",
        "enum",
        *LENGTHS,
        *RANGES,
        "required",
        "default",
        "description",
    ):
        before, after = old.get(key), new.get(key)
        if _same(before, after):
            continue
        if key == "properties" and before and after:
            yield from _fields(side, before, after, place)
        elif key in ("items", "values") and before and after and dict in (type(before), type(after)):
            yield from _shapes(side, place + ("[]" if key == "items" else ".*"), inner(old, key), inner(new, key))
        else:
            breaking, what = _judge(key, side == "input", old, new)
            yield _change(f"{side}s.{place}.{key}", before, after, breaking, f"The {side} {place} {what}")


def _within_limit(key: str, narrow: Shape, wide: Shape) -> bool:
    """Whether all that `narrow` allows is on the right side of this one limit of `wide`."""
    if key not in wide:
        return True
    if key not in LIMITS.get(narrow["type"], ()):
        return False
    low, high = bounds({"type": narrow["type"], key: wide[key]})
    reach = [len(each) if key in LENGTHS else each for each in narrow.get("enum", ())] or bounds(narrow)
    return bool(low <= min(reach) and max(reach) <= high)


def _judge(key: str, is_input: bool, old: Shape, new: Shape) -> tuple[bool, str]:
    """An input must go on taking all that it took, and an output must give nothing that it didn't."""
    narrow, wide = (old, new) if is_input else (new, old)
    harm = "refuses values that it took" if is_input else "may have values that it never had"

    def verdict(fits: bool, what: str) -> tuple[bool, str]:
        return not fits, what if fits else f"{what}, and so {harm}"

    if key in ("type", "items", "values"):
        was, now = (each["type"] if key == "type" else inner(each, key)["type"] for each in (old, new))
        kinds = (was, now) if is_input else (now, was)
        fits = kinds[1] == "any" or kinds == ("integer", "number")
        return verdict(fits, f"changes {'type' if key == 'type' else f'its {key}'} from {was} to {now}")
    if key == "properties":
        return verdict(key not in wide, "now lists its fields" if key in new else "no longer lists its fields")
    if key in LENGTHS or key in RANGES:
        was, now = (limits_in_words({"type": each["type"], key: each.get(key)}) or "none" for each in (old, new))
        return verdict(_within_limit(key, narrow, wide), f"changes its limit from {was} to {now}")
    if key == "enum":
        values = narrow.get("enum", [True, False] if narrow["type"] == "boolean" else None)
        fits = "enum" not in wide or (values is not None and set(values) <= set(wide["enum"]))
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
