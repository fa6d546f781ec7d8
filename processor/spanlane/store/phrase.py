"""A phrase as it may be stored: in any case, and inside JSON strings, however deeply they nest."""

import re
from collections.abc import Iterable
from itertools import chain

from spanlane.store.piece_sql import ALL_IDS
from spanlane.store.pieces import PIECES

_SPACE = r"(?:[\s\pZ]|\\+[nrt])+"
_QUOTED = re.compile(r'\s*["“„「]\s*([^"“”「」]*[^\s"“”「」])\s*["”“」]\s*')
_FROM = 256
"""More than the commas that a phrase can have."""
_COMMAS = r"countSubstrings(text, ',') + countSubstringsCaseInsensitive(text, '\\u002c')"
_VALUES = "arrayConcat(attribute_pieces, arrayReduce('groupArrayArray', event_pieces))"
"""SQL for the ids of the pieces of each of a record's values."""

TEXTS = """arrayConcat(contents, [message, toString(name)], arrayFlatten(arrayMap(
    event -> mapValues(event.1), JSONExtract(events, 'Array(Tuple(attributes Map(String, String)))'))))"""
"""SQL for the texts of a record that are searched, where `contents` is its attributes' values."""


def _cases(character: str) -> list[str]:
    return sorted(each for each in {character, character.lower(), character.upper()} if len(each) == 1)


def _units(character: str) -> list[str]:
    """Its JSON escapes, without their backslashes."""
    return [f"u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split()]


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    literal = (r"\\*" if character in '"/\\' else "") + rf"\x{{{ord(character):x}}}"
    escaped = ("".join(rf"\\+{unit}" for unit in _units(each)) for each in _cases(character))
    return f"(?:{'|'.join([literal, *escaped])})"


def _unquoted(phrase: str) -> str:
    """People put a phrase in quotes to keep its words together, which they are anyway."""
    return quoted[1] if (quoted := _QUOTED.fullmatch(phrase)) else phrase


def pattern(phrase: str) -> str:
    """An RE2 expression whose one group is the phrase, with or without the quotes around it."""
    forms = dict.fromkeys([phrase, _unquoted(phrase)])
    spelled = (_SPACE.join("".join(map(_spellings, word)) for word in form.split()) for form in forms)
    return f"(?i)({'|'.join(spelled)})"


def halves(phrase: str) -> list[tuple[str, str]]:
    """For each comma within the phrase, RE2 expressions for a text that ends there, and for one that goes on from it.

    The second may stop at a later comma, since a piece can end there too. The first comma comes first.
    """
    parts = [
        _SPACE.join("".join(map(_spellings, word)) for word in re.split(r"\s+", part))
        for part in " ".join(_unquoted(phrase).split()).split(",")
    ]
    comma, found, rest = _spellings(","), [], parts[-1]
    for count in range(len(parts) - 1, 0, -1):
        if rest:
            found.append((f"(?i){comma.join(parts[:count])},$", f"(?i)^{rest}"))
        rest = parts[count - 1] + (f"(?:,$|{comma}{rest})" if rest else comma)
    return found[::-1]


def clues(phrase: str) -> list[str]:
    """Any match holds one of these, ASCII case aside. They are far quicker to look for than the pattern."""
    phrase = _unquoted(phrase)
    word = max(re.findall("[a-zA-Z0-9_.-]+", phrase), key=len, default="")
    others = [each for each in "".join(phrase.split()) if not each.isascii()]
    if word and (len(word) > 3 or not others):
        return [word]
    cases = _cases(others[-1] if others else phrase.split()[0][0])
    return [*cases, *(_units(each)[-1] for each in cases)]


def _has_clue(column: str, names: Iterable[str]) -> str:
    return " OR ".join(f"positionCaseInsensitive({column}, {{{name}:String}}) > 0" for name in names)


def _named_clues(phrase: str, prefix: str) -> dict[str, str]:
    return {f"{prefix}_{n}": clue for n, clue in enumerate(clues(phrase))}


def likely(phrase: str, prefix: str) -> tuple[str, dict[str, str]]:
    """The SQL condition for a record that has one of the `clues`, and its parameters, whose names have this prefix."""
    params = _named_clues(phrase, prefix)
    places = [f"arrayExists(v -> {_has_clue('v', params)}, attributes.values)"]
    places += [_has_clue(column, params) for column in ("events", "message", "name")]
    return " OR ".join(places), params


def in_pieces(phrase: str, prefix: str, run_ids: str) -> tuple[str, dict[str, str]]:
    """The SQL condition for a record that has the phrase in its pieces, if the query `run_ids` gives its run.

    Each piece is searched once, however many records use it. A piece ends only at a comma, so the places in a phrase
    where one can end are numbered, from 0 at its start to `end`. A piece that leads from one place to another goes into
    a set, as its id plus `_FROM` times the first plus the second. If it stops short of `end`, its bare id goes in too.
    """
    named, crossings = _named_clues(phrase, prefix), halves(phrase)
    patterns = {f"{prefix}_piece_{n}": each for n, each in enumerate([pattern(phrase), *chain(*crossings)])}
    within, *edges = (f"match(text, {{{name}:String}})" for name in patterns)
    end = len(crossings) + 1
    tests = ", ".join([f"({_has_clue('text', named)}) AND {within}", *edges])
    origins = [0, *chain.from_iterable((0, place) for place in range(1, end))]
    places = [end, *chain.from_iterable((place, place) for place in range(1, end))]
    # A piece that goes on from a place passes one more for each of its commas.
    advance = f"if(has(results, 1) AND endsWith(text, ','), {_COMMAS}, {end})" if crossings else "0"
    passed = (
        f"(WITH if(origin = 0, place, least(place + advance, {end})) AS goal, origin * {_FROM} + goal AS move "
        f"SELECT id + toUInt64(arrayJoin([move, move * (goal = {end})])) "
        f"FROM (SELECT id, {advance} AS advance, [{tests}] AS results FROM {PIECES} PREWHERE trace_id IN ({run_ids})) "
        f"ARRAY JOIN results, {origins} AS origin, {places} AS place WHERE results)"
    )
    holds = f"arrayExists(piece -> piece + {end} IN {passed}, {ALL_IDS})"
    return f"({holds} OR {_across(passed, end)})" if crossings else holds, named | patterns


def _across(passed: str, end: int) -> str:
    """Follow the places reached from piece to piece. Only one that stops within the phrase, and the next, count."""
    near = f"arrayFilter((one, last) -> one IN {passed} OR last IN {passed}, ids, arrayShiftRight(ids, 1))"
    leads = f"arrayExists(start -> piece + start * {_FROM} + stop IN {passed}, arrayPushBack(reached, 0))"
    step = f"arrayFilter(stop -> has(reached, {end}) OR {leads}, range(1, toUInt16({end + 1})))"
    reached = f"arrayFold((reached, piece) -> {step}, {near}, emptyArrayUInt16())"
    begun = f"arrayFilter(ids -> arrayExists(one -> one IN {passed}, ids), {_VALUES})"
    return f"arrayExists(ids -> has({reached}, {end}), {begun})"
