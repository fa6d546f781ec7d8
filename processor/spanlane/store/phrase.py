"""A phrase as it may be stored: in any case, and inside JSON strings, however deeply they nest."""

import re
from collections.abc import Iterable
from itertools import chain

from spanlane.store.piece_sql import ALL_IDS
from spanlane.store.pieces import PIECES

_SPACE = r"(?:[\s\pZ]|\\+[nrt])+"
_QUOTED = re.compile(r'\s*["“„「]\s*([^"“”「」]*[^\s"“”「」])\s*["”“」]\s*')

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

    The second may stop at a later comma, since a piece can end there too. Nothing then checks the rest of the phrase.
    """
    parts = [
        _SPACE.join("".join(map(_spellings, word)) for word in re.split(r"\s+", part))
        for part in " ".join(_unquoted(phrase).split()).split(",")
    ]
    comma, found, rest = _spellings(","), [], parts[-1]
    for count in range(len(parts) - 1, 0, -1):
        if rest:
            found.append((f"(?i){comma.join(parts[:count])},$", f"(?i)^{rest}"))
        rest = f"{parts[count - 1]}{comma}" + (f"(?:$|{rest})" if rest else "")
    return found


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

    Each piece is searched once, however many records use it. A piece ends only at a comma, so a phrase lies in one, or
    has its `halves` in two neighbours. The pieces that pass test number n go into one set, each as its id plus n.
    """
    named, crossings = _named_clues(phrase, prefix), halves(phrase)
    patterns = {f"{prefix}_piece_{n}": each for n, each in enumerate([pattern(phrase), *chain(*crossings)])}
    within, *edges = (f"match(text, {{{name}:String}})" for name in patterns)
    tests = ", ".join([f"({_has_clue('text', named)}) AND {within}", *edges])
    passed = (
        f"(SELECT id + toUInt64(n) FROM (SELECT id, [{tests}] AS results FROM {PIECES} "
        f"PREWHERE trace_id IN ({run_ids})) ARRAY JOIN results, range({len(patterns)}) AS n WHERE results)"
    )
    holds = f"arrayExists(piece -> piece IN {passed}, {ALL_IDS})"
    if crossings:
        holds += (
            f" OR arrayExists(ids -> arrayExists((one, next) -> arrayExists(n -> one + n IN {passed} "
            f"AND next + n + 1 IN {passed}, range(1, {len(patterns)}, 2)), arrayPopBack(ids), arrayPopFront(ids)), "
            "arrayConcat(attribute_pieces, arrayReduce('groupArrayArray', event_pieces)))"
        )
    return f"({holds})", named | patterns
