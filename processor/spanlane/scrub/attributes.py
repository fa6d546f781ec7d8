"""Scrub one attribute, whose name may be all that gives its value away."""

import re

import msgspec

from spanlane.common.memo import Memo
from spanlane.normalize.record import BOOL, EMPTY, Cut
from spanlane.scrub import judge, names
from spanlane.scrub.marks import mark
from spanlane.scrub.pieces import scrub_and_cut
from spanlane.scrub.text import scrub_text

_is_header = re.compile(rb"(?i)(?:(?:^|[.-])authorization|cookie)$").search
_keys: Memo[str, tuple[str, bool]] = Memo(lambda key: (scrub_text(key), _names_a_secret(key)), len)
"""Each key as it is stored, and whether it may be the name of a secret."""


def scrub_attribute(key: str, text: str, kind: str | None) -> tuple[str, str, str | None]:
    clean_key, is_telling = _keys[key]
    if is_telling and kind not in (BOOL, EMPTY) and _is_secret(key, text, kind):
        return clean_key, mark(text.encode("utf-8", "replace")), None
    clean = scrub_text(text)
    return clean_key, clean, _kind_after(text, clean, kind)


def scrub_long_attribute(key: str, text: str, kind: str | None) -> tuple[str, str, str | None, Cut | None]:
    """The same, and the pieces of the value unless the whole of it is a secret."""
    clean_key, is_telling = _keys[key]
    if is_telling and _is_secret(key, text, kind):
        return *scrub_attribute(key, text, kind), None
    clean, ids, pieces = scrub_and_cut(text)
    return clean_key, clean, _kind_after(text, clean, kind), Cut(clean_key, ids, pieces)


def _kind_after(text: str, clean: str, kind: str | None) -> str | None:
    return kind if kind and (clean == text or _is_json(clean)) else None


def _name(key: str) -> bytes:
    return key[-40:].encode("utf-8", "replace")


def _names_a_secret(key: str) -> bool:
    return bool(names.ends_in_any(_name(key))) and not names.is_harmless(_name(key))


def _is_secret(key: str, text: str, kind: str | None) -> bool:
    name = _name(key)
    value = text.encode("utf-8", "replace")
    if names.is_certain(name):
        # Braces in text are a template's, but here they may be a map's.
        return value.startswith(b'{"') or judge.is_given(value)
    items = value.strip(b'[]"').split(b'","') if kind else [value]
    if _is_header(name):
        return any(b"=" in item or judge.is_unlike_words(item.rpartition(b" ")[2]) for item in items)
    return any(map(judge.is_generated, items))


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except msgspec.DecodeError:
        return False
    return True
