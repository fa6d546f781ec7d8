"""A phrase as it may be stored: in any case, and inside JSON strings, however deeply they nest."""

import re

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


def clues(phrase: str) -> list[str]:
    """Any match holds one of these, ASCII case aside. They are far quicker to look for than the pattern."""
    phrase = _unquoted(phrase)
    word = max(re.findall("[a-zA-Z0-9_.-]+", phrase), key=len, default="")
    others = [each for each in "".join(phrase.split()) if not each.isascii()]
    if word and (len(word) > 3 or not others):
        return [word]
    cases = _cases(others[-1] if others else phrase.split()[0][0])
    return [*cases, *(_units(each)[-1] for each in cases)]


def likely(phrase: str, prefix: str) -> tuple[str, dict[str, str]]:
    """The SQL condition for a record that has one of the `clues`, and its parameters, whose names have this prefix."""
    params = {f"{prefix}_{n}": clue for n, clue in enumerate(clues(phrase))}

    def has_clue(column: str) -> str:
        return " OR ".join(f"positionCaseInsensitive({column}, {{{name}:String}}) > 0" for name in params)

    places = [f"arrayExists(v -> {has_clue('v')}, attributes.values)", *map(has_clue, ("events", "message", "name"))]
    return " OR ".join(places), params
