"""Scrub one attribute, whose name may be all that gives its value away."""

import re

import msgspec

from spanlane.normalize.record import BOOL, EMPTY
from spanlane.scrub import judge, names
from spanlane.scrub.marks import mark
from spanlane.scrub.text import scrub_text

_is_header = re.compile(rb"(?i)(?:(?:^|[.-])authorization|cookie)$").search


def scrub_attribute(key: str, text: str, kind: str | None) -> tuple[str, str, str | None]:
    if kind not in (BOOL, EMPTY) and _is_secret(key, text, kind):
        return scrub_text(key), mark(text.encode("utf-8", "replace")), None
    clean = scrub_text(text)
    return scrub_text(key), clean, kind if kind and (clean == text or _is_json(clean)) else None


def _is_secret(key: str, text: str, kind: str | None) -> bool:
    name = key[-40:].encode("utf-8", "replace")
    if not names.ends_in_any(name) or names.is_harmless(name):
        return False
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
