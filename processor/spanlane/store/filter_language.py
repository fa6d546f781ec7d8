"""Read a filter into terms, and write terms as a filter."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from spanlane.store.filter_fields import Field, FilterError, field_named

MAX_LENGTH = 16_000
MAX_TERMS = 50
MAX_PHRASES = 8
MAX_PHRASE_LENGTH = 200

_QUOTED = r'"(?:[^"\\]|\\.)*"|“[^”]*”'
_PLAIN_KEY = r'[^\s:<>=!"“]+'
_TERM = re.compile(
    rf"""(?P<minus>-(?=\S))?
    (?:(?P<name>[A-Za-z_]+)(?:\.(?P<key>{_QUOTED}|{_PLAIN_KEY}))?(?P<operator>(?::|\s*)[<>]=?\s*|:|!?=))?
    (?P<value>(?:{_QUOTED})(?=\s|$)|\S*)""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(
    r"\$?([-+]?(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+|(?=\.[0-9]))(?:\.[0-9]*)?(?:e[-+]?[0-9]{1,3})?)([a-z]*)"
)
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_MULTIPLES = {"": 1, "k": 1000, "m": 1_000_000}


class Term(NamedTuple):
    field: Field | None
    """None for a word or phrase to find in the content."""
    operator: str
    """One of : > >= < <=, or * for having any value."""
    value: str
    negated: bool = False

    def __str__(self) -> str:
        minus = "-" if self.negated else ""
        if self.field is None:
            return minus + _quoted(self.value)
        return minus + write_term(self.field.name, None if self.operator == "*" else self.value, self.operator)


def write_term(name: str, value: str | float | None, operator: str = ":", negated: bool = False) -> str:
    """A term that reads back as this field and value. A value of None stands for any value."""
    head, dot, key = name.partition(".")
    if dot and not re.fullmatch(_PLAIN_KEY, key):
        name = f"{head}.{_quoted(key)}"
    start = f"-{name}" if negated else name
    if value is None:
        return f"{start}:*"
    text = str(value)
    plain = text != "*" and re.fullmatch(r'[^\s"“\\<>=]+', text)
    return f"{start}{operator}{text if plain else _quoted(text)}"


def parse(text: str) -> list[Term]:
    """Raises `FilterError` for anything that could not be compiled."""
    if len(text) > MAX_LENGTH:
        raise FilterError(f"A filter may have at most {MAX_LENGTH:,} characters.")
    terms, rest = list[Term](), text.strip()
    while rest and (found := _TERM.match(rest)):
        terms.append(_term(found))
        if len(terms) > MAX_TERMS:
            raise FilterError(f"A filter may have at most {MAX_TERMS} terms.")
        rest = rest[found.end() :].lstrip()
    if sum(term.field is None for term in terms) > MAX_PHRASES:
        raise FilterError(f"A filter may search for at most {MAX_PHRASES} words or phrases. Put a phrase in quotes.")
    return terms


def read_field(name: str) -> Field:
    """The field of a name whose key is plain, or in quotes as a filter writes it."""
    head, dot, key = name.partition(".")
    return field_named(head + dot + _unquoted(key))


def number(field: Field, text: str) -> float | None:
    """The number in a field's own unit, or None if the text is not one."""
    return _with_unit(text, _MILLISECONDS | {"": 1} if field.name == "duration" else _MULTIPLES)


def ago(text: str) -> datetime | None:
    """The time that an age such as 24h stands for, or None if the text is not an age."""
    with suppress(OverflowError):
        if (age := _with_unit(text.replace(" ", ""), _MILLISECONDS)) is not None and age >= 0:
            return datetime.now(UTC) - timedelta(milliseconds=age)
    return None


def moment(text: str) -> datetime:
    """The time that an age, a date or an ISO time stands for. One with no zone is in UTC."""
    with suppress(ValueError):
        when = ago(text) or datetime.fromisoformat(text)
        return when if when.tzinfo else when.replace(tzinfo=UTC)
    raise FilterError(f"{text[:60]} is not an age (30m, 24h, 7d), a date (2026-05-01) or a time (2026-05-01T14:30Z).")


def _with_unit(text: str, units: dict[str, int]) -> float | None:
    found = _NUMBER.fullmatch(text.lower())
    if not found or found[2] not in units:
        return None
    return float(Decimal(found[1].replace(",", "")) * units[found[2]])


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _unquoted(text: str) -> str:
    if not text.startswith(('"', "“")):
        return text
    if not re.fullmatch(_QUOTED, text, re.DOTALL):
        raise FilterError(f"The quote that starts at {text[:60]} must be closed, with a space before the next term.")
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])


def _term(found: re.Match[str]) -> Term:
    written, negated = found["value"], bool(found["minus"])
    if not found["name"]:
        return _phrase(written, negated)
    field = field_named(f"{found['name']}.{_unquoted(found['key'])}" if found["key"] else found["name"])
    if not written:
        raise FilterError(f"{field.name} needs a value straight after it, or * for any value.")
    operator, value = found["operator"].strip().lstrip(":"), _unquoted(written)
    if operator == "!=":
        negated = not negated
    if operator in ("", "=", "!="):
        operator = "*" if written == "*" and field.type != "time" else ":"
    if operator != "*":
        value = value.lower() if field.choices else value
        _check(field, operator, value)
    return Term(field, operator, value, negated)


def _phrase(written: str, negated: bool) -> Term:
    if written in ("AND", "OR", "NOT"):
        raise FilterError(f"There is no {written}: every term must hold, and - negates one. Quote it to search for it.")
    text = _unquoted(written).strip()
    if not 0 < len(text) <= MAX_PHRASE_LENGTH:
        raise FilterError(f"A phrase to search for must have from 1 to {MAX_PHRASE_LENGTH} characters.")
    return Term(None, ":", text, negated)


def _check(field: Field, operator: str, value: str) -> None:
    if operator != ":" and not field.is_numeric:
        raise FilterError(f"{field.name} is not a number. Write {field.name}:VALUE.")
    if field.type == "time":
        moment(value)
    elif (field.type == "number" or operator != ":") and number(field, value) is None:
        example = "500ms, 5s or 2m" if field.name == "duration" else "0.5, 20 or 100k"
        raise FilterError(f"{field.name} takes a number such as {example}, not {value[:60]}.")
    elif field.choices and value not in field.choices:
        raise FilterError(f"{field.name} is one of {', '.join(field.choices)}, not {value[:60]}.")
