"""Split text into words and numbers, so that no diff or excerpt begins or ends inside one."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate

_HAN_NUMERALS = "〇零一二三四五六七八九十百千万萬亿億两兩"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
"""Only a dictionary can find the words of these scripts, so each of their graphemes stands alone."""
_LETTER = rf"[[\p{{L}}--[{_UNSPACED}]]\p{{Nd}}_]"
_WORD = "|".join(
    (
        # The first two are shortcuts for the commonest characters, since finding a grapheme is slow.
        r"[ ,.](?=[ A-Za-z])",
        rf"[\u4e00-\u9fff--[{_HAN_NUMERALS}]](?=[\u4e00-\u9fff])",
        rf"(?:(?<!\w)[-+\u2212](?=\d))?(?={_LETTER})"
        rf"(?:[0-9A-Za-z]+(?=[ -~])|(?={_LETTER})\X|(?<=\d)[.,](?=\d)|['\u2019](?=\p{{Latin}}))++",
        rf"(?:(?=[{_HAN_NUMERALS}])\X)++",
        r"(?:(?=[\p{Katakana}ー])\X)++",
        r"\p{RI}{2}(?=\p{RI})",  # \X alone recounts a row of flags from its start for each one.
        r"\X",
    )
)
_SEPARATOR = r'[ "(){}\[\]:;=]'
_SIMPLE = r"[ -~\u00c0-\u024f\u0391-\u03c9\u0410-\u044f]"
SURE_BOUNDARY = rf"{_SEPARATOR}{_SIMPLE}|{_SIMPLE}{_SEPARATOR}|(?:(?![{_HAN_NUMERALS}])[\u4e00-\u9fff]){{2}}"
"""Two characters that no word or grapheme joins, in either order."""
_LONGEST = 64
"""An excerpt may cut a word that goes on for more characters than this."""


@cache
def _splitter() -> Callable[[str], list[str]]:
    import regex

    find_all: Callable[[str], list[str]] = regex.compile(_WORD, regex.VERSION1).findall
    return find_all


def words(text: str) -> list[str]:
    """The text's words and numbers, and each grapheme between them. Joined, they are the text."""
    return _splitter()(text)


def word_around(text: str, at: int) -> tuple[int, int]:
    """The start and end of the word that a cut at this place would split. Both are `at` if it would split none."""
    at = min(max(at, 0), len(text))
    first = max(0, at - _LONGEST)
    edges = list(accumulate(map(len, words(text[first : at + _LONGEST])), initial=first))
    return max(edge for edge in edges if edge <= at), min(edge for edge in edges if edge >= at)


def first_words(text: str, length: int) -> str:
    """About so many characters from the start, in whole words, with an ellipsis if there are more."""
    end = word_around(text, length)[1]
    return text[:end] + ("…" if end < len(text) else "")


def last_words(text: str, length: int) -> str:
    """About so many characters from the end, in whole words, with an ellipsis if there are more."""
    start = word_around(text, len(text) - length)[0]
    return ("…" if start else "") + text[start:]
