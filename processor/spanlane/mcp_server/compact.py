"""Answers that fit in a model's context."""

from typing import Any

from spanlane.normalize.values import clip, dumps

ANSWER_LIMIT = 24_000
"""In characters."""

_CUTS = ((ANSWER_LIMIT, 200), (2000, 200), (300, 200), (120, 100), (120, 20), (60, 5), (30, 2))
"""The longest text and the longest list, tried in turn."""
_MAX_DEPTH = 12


def compact(value: Any) -> str:
    """JSON without empty fields, cut no more than it takes to fit."""
    for characters, items in _CUTS:
        if len(text := dumps(_cut(value, characters, items, _MAX_DEPTH))) <= ANSWER_LIMIT:
            return text
    return dumps({"cut_short": clip(text, ANSWER_LIMIT // 3)})


def _cut(value: Any, characters: int, items: int, depth: int) -> Any:
    if type(value) is str:
        return clip(value, max(characters, 64))  # Ids and cursors stay whole.
    if type(value) not in (dict, list):
        return value
    if not depth:
        return "…"
    if type(value) is list:
        more = [f"… {len(value) - items} more"] * (len(value) > items)
        return [_cut(inner, characters, items, depth - 1) for inner in value[:items]] + more
    return {key: _cut(inner, characters, items, depth - 1) for key, inner in value.items() if inner not in (None, [])}


def only(holder: dict[str, Any], keys: str) -> dict[str, Any]:
    return {key: holder[key] for key in keys.split()}
