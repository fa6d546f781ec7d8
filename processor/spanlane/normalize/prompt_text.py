"""Reduce a system prompt to what its author wrote, by leaving out what a program fills in for each call."""

import re
from collections.abc import Iterator

from spanlane.common.memo import Memo

_BLANK = "⟨⟩"

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:s|nes|rs|ur)?(?:day)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
CLOCK = (
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[APap][Mm]\b)?(?: ?(?:Z\b|[A-Z]{2,4}T\b|UTC|GMT))?(?:[+-]\d\d:?\d\d)?"
)
DATE = (
    rf"(?:{WEEKDAY},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|{_MONTH} {_DAY}(?: {CLOCK})?,? \d{{4}}|{_DAY} (?:of )?{_MONTH},? \d{{4}}|\d{{4}}年\d\d?月\d\d?日)"
    rf"(?:,? \(?{WEEKDAY}\b\)?)?(?:(?:T|,? | at ){CLOCK})?"
)
_ID = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|0x[0-9a-f]{6,16}|\d{9,}+(?:\.\d++)?|#\d{3,}+\b"
    r"|[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){1,5}"
    r"|(?=[\w-]{0,40}\d)(?:[A-Za-z]{1,12}[-_]?\d{3,}+[\w-]*+|[0-9a-f]{8,}+(?<!\d{8})\b|(?=\w{0,40}[A-Za-z])\w{16,}+)"
)
_GENERATED = re.compile(rf"(?<![A-Za-z0-9_])(?:{DATE}|\d\d:\d\d:(?!00|59)\d\d(?:\.\d++)?|{_ID})", re.ASCII)
_has_generated_sign = re.compile("[0-9@-]").search
"""Whatever `_GENERATED` matches has one of these characters."""
_ORDINARY = b"abcdefghijklmnopqrstuvwxyz "

_PEOPLE = "user|customer|client|caller|patient|guest|member|employee|student"
_NUMBERED = "order|account|ticket|session|conversation|request|tenant|case|booking|invoice"
_PERSON = f"(?:{_PEOPLE})"
_NAME = r"[^\W\da-z][\w'\u2019-]*+(?: (?:(?:van|von|de|der|da|bin|al) ){0,2}[^\W\da-z][\w'\u2019-]*+){0,3}"
_NOW = rf"(?:(?:{WEEKDAY}\b|{_MONTH} (?:\d{{4}}|{_DAY})|{_DAY} {_MONTH}|{CLOCK}|{_BLANK})(?:,? at |,? )?){{1,4}}"


class _Introduction:
    """Words that announce a value, and then the value.

    The pattern is slow, so two quick searches come first, and whatever it matches must pass both. `sign` is searched
    in a sentence's `_signs`, and `cue` in its `_folded` text.
    """

    def __init__(self, lead: str, value: str, cue: str, sign: str = "") -> None:
        self.pattern = re.compile(rf"\b((?i:{lead}))(?:{value})")
        self.has_cue, self.has_sign = re.compile(cue).search, re.compile(sign).search


_INTRODUCTIONS = (
    _Introduction(
        r"(?:today|now|(?:current|local|the|today's) (?:date|time|day))(?: is:?|:) |it is (?:now |currently )?",
        _NOW,
        cue=" is|: ",
        sign=rf"[A-Z\d{_BLANK}]",
    ),
    _Introduction(
        r"(?:\w{0,20}_)?(?:id|uuid)['\"]?(?: is | ?[:=] ?| (?=\S{0,40}\d))['\"]?",
        r"[\w-]++",
        cue=r"id(?<![a-tv-z]id)['\" :=]",
    ),
    _Introduction(
        rf"(?:{_PEOPLE}|{_NUMBERED})(?: number| no\.)?(?: is|:)? #?",
        r"\d{3,}+\b|[A-Za-z]++[-_]?\d[\w-]*+",
        cue=f"{_PEOPLE}|{_NUMBERED}",
        sign=r"\d",
    ),
    _Introduction(
        rf"(?:{_PERSON}(?:'s)?[ _]?(?:first |full )?|their )name['\"]?(?: is | ?[:=] ?)['\"]?",
        rf"{_NAME}|\w++",
        cue=r"name['\"]?(?: is | ?[:=])",
    ),
    _Introduction(
        rf"{_PERSON}(?: is(?: called| named)?| named| called|:)? |(?:talking|speaking|chatting) (?:to|with) "
        r"|you(?: are|'re) (?:helping|assisting|serving) |on behalf of |(?:logged|signed) in as "
        r"|address (?:them|the user) as ",
        _NAME,
        cue=f"{_PEOPLE}|ing to |ing with |you are |you're |behalf of | as ",
        sign=r"[^\W\d]",
    ),
)

_MATERIAL = (
    r"(?:(?:retrieved|relevant|related|recalled|reference|search|user|customer|conversation|chat)[ _-])?"
    r"(?:context|documents?|docs|passages|excerpts|snippets|chunks|articles|sources|memory|memories)"
    r"|knowledge(?: base)?|(?:search|retrieval)[ _-]results|(?:conversation|chat)[ _-](?:history|summary)"
    r"|(?:retrieved|relevant)[ _-]\w{1,20}"
    r"|(?:user|customer)[ _-](?:profile|info|information|details|data)"
)
_TAG = re.compile(rf"<({_MATERIAL}|env)(?: [^<>]{{0,200}})?>", re.IGNORECASE)
_opens_material = re.compile(
    rf"(?:\*\*)?(?:{_MATERIAL})(?:\*\*)?:|#{{1,6}} (?!context$)(?:{_MATERIAL}):?$", re.IGNORECASE
).match
_announces_material = re.compile(
    rf"\b(?:following|these|this|here (?:is|are)) (?:\w++ ){{0,3}}(?:{_MATERIAL})\b[^:]{{0,100}}:"
    r"|following pieces of (?:retrieved )?context.*|context information is below.*",
    re.IGNORECASE,
).search
_resumes = re.compile(
    r"#{1,6} |(?:\*\*)?(?:Instructions|Rules|Guidelines|Constraints|Task|Tone|Style|Output|Format|Examples?)\b.{0,20}:"
    r"|(?:Answer|Respond|Reply|Cite|Always|Never)\b"
).match
_sentences = re.compile(r"\. (?<=[a-z]{4}\. )").split


def authored(text: str) -> str:
    """Blanks stand for dates, ids, a user's name and retrieved text. Empty lines and extra spaces are dropped."""
    return "\n".join(_authored_lines(_without_tagged_material(text) if "</" in text else text))


def masked(text: str) -> str:
    """Most sentences are the same in every call, even where the whole prompt is not."""
    return ". ".join([_masked_sentences[sentence] for sentence in _sentences(text)])


def _mask_sentence(sentence: str) -> str:
    sentence = sentence.strip()
    signs = _signs(sentence)
    if "  " in sentence or not signs.isprintable():
        sentence = " ".join(sentence.split())
    if _has_generated_sign(sentence[:1] + signs):
        sentence = _GENERATED.sub(_BLANK, sentence)
        signs = _signs(sentence)
    folded = _folded(sentence)
    for each in _INTRODUCTIONS:
        if each.has_sign(signs) and each.has_cue(folded):
            sentence = each.pattern.sub(rf"\1{_BLANK}", sentence)
    return sentence


def _signs(sentence: str) -> str:
    """The few characters, after the first, that are neither a space nor a letter from a to z."""
    return sentence[1:].encode(errors="surrogatepass").translate(None, _ORDINARY).decode(errors="surrogatepass")


def _folded(text: str) -> str:
    """A pattern that ignores case also takes the two Turkish forms of i for that letter."""
    return text.replace("\u0130", "i").replace("\u0131", "i").casefold()


def _without_tagged_material(text: str) -> str:
    kept, at = [], 0
    unclosed = set()
    for tag in _TAG.finditer(text):
        name = tag[1]
        # A tag in the middle of a sentence, as in "use the <context> tags", only speaks of the material.
        is_mention = text[tag.start() - 1 : tag.start()] == " " and text[tag.end() : tag.end() + 1] in " .,"
        if tag.start() < at or is_mention or name in unclosed:
            continue
        end = text.find(f"</{name}>", tag.end())
        if end < 0:
            unclosed.add(name)
            continue
        if between := text[at : tag.start()].strip():
            kept.append(between)
        at = end + len(name) + 3
    return "\n".join([*kept, text[at:]])


def _authored_lines(text: str) -> Iterator[str]:
    """Retrieved text runs from the words that announce it to the next heading or instruction."""
    in_material = False
    for line in text.splitlines():
        line = line.strip()
        if line and (not in_material or _resumes(line)):
            written, in_material = _read_lines[line]
            yield written


def _read_line(line: str) -> tuple[str, bool]:
    """The author's part of a line, and whether retrieved text follows it."""
    may_announce = ":" in line or "context" in line.lower()
    announcement = _opens_material(line) or (_announces_material(line) if may_announce else None)
    return masked(line[: announcement.end()] if announcement else line), announcement is not None


_masked_sentences: Memo[str, str] = Memo(_mask_sentence, len, 2 << 20)
_read_lines: Memo[str, tuple[str, bool]] = Memo(_read_line, len, 2 << 20)
