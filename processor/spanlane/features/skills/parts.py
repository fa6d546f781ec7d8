"""The mappings, lists and texts that a contract is made of, with errors that say where and what to do."""

import difflib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from spanlane.features.skills.document import join
from spanlane.features.skills.model import Invalid
from spanlane.features.skills.values import ContractError

MAX_ITEMS, MAX_DESCRIPTION = 200, 4096

_OTHER_WORDS = {"text": "string", "float": "number", "double": "number", "list": "array", "dict": "object"}
_OTHER_WORDS |= {"str": "string", "int": "integer", "bool": "boolean", "prompt": "template", "parameters": "inputs"}
_OTHER_WORDS |= {"minitems": "min_length", "maxitems": "max_length", "min_items": "min_length"}
_OTHER_WORDS |= {"max_items": "max_length", "fields": "properties", "additionalproperties": "values"}


def suggest(word: str, known: Collection[str]) -> str:
    word = word[:80].lower()
    close = difflib.get_close_matches(_OTHER_WORDS.get(word, word), known, 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}" if known else "Declare it first"


def mapping_at(value: Any, path: str, keys: Collection[str]) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Invalid(path, f"give a mapping, with keys from: {', '.join(keys)}")
    for key, item in value.items():
        if key not in keys:
            cut = ". Inside { }, quote text that has a comma" if item is None else ""
            raise Invalid(join(path, key), f"there is no such key{cut}. {suggest(key, keys)}")
    return value


def items_at(value: Any, path: str, most: int = MAX_ITEMS) -> list[tuple[str, Any]]:
    if value is not None and not isinstance(value, list):
        raise Invalid(path, "give a list: put it in [ ], or start each item with -")
    if len(value or ()) > most:
        raise Invalid(path, f"there may be {most:,} items")
    return [(f"{path}[{index}]", item) for index, item in enumerate(value or ())]


def text_at(value: Any, path: str) -> str:
    if value is not None and not isinstance(value, str):
        raise Invalid(path, "give text, in quotes")
    if len(text := str(value or "").strip()) > MAX_DESCRIPTION:
        raise Invalid(path, f"this may have {MAX_DESCRIPTION:,} characters")
    return text


@contextmanager
def blaming(path: Callable[[str], str], fix: str) -> Iterator[None]:
    try:
        yield
    except ContractError as error:
        raise Invalid(path(error.field), f"{error.problem}. {fix}") from None
