"""A step with its long texts cut short and its media left out, for a reader who may not want them."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from spanlane.analysis.origin import ShownStep

_CONTENT = ("input", "output", "input_messages", "output_messages", "documents", "attributes", "resource", "stack")


class Cut(Struct):
    path: list[str | int]
    """The fields and indexes that lead to the text."""
    length: int
    """This is the length of the whole text."""


class AbridgedStep(ShownStep, kw_only=True):
    cut: list[Cut] | UnsetType = UNSET


def abridge(step: ShownStep, max_chars: int) -> AbridgedStep:
    cuts: list[Cut] = []

    def shorten(value: Any, path: list[str | int], room: int = max_chars) -> Any:
        if type(value) is str and len(value) > room:
            cuts.append(Cut(path, len(value)))
            return value[:room]
        if type(value) is list:
            return [shorten(item, [*path, n]) for n, item in enumerate(value)]
        if type(value) is dict:
            media = "content" if value.get("type") == "blob" else None
            return {key: shorten(item, [*path, key], 0 if key == media else max_chars) for key, item in value.items()}
        return value

    fields = msgspec.structs.asdict(step)
    fields |= {name: shorten(fields[name], [name]) for name in _CONTENT}
    fields["events"] = [
        msgspec.structs.replace(event, attributes=shorten(event.attributes, ["events", n, "attributes"]))
        for n, event in enumerate(step.events)
    ]
    return AbridgedStep(**fields, cut=cuts)
