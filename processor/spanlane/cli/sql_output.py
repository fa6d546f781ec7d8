"""Make a result in one of ClickHouse's text formats safe for a terminal and a spreadsheet.

A pipe gets the same care as a terminal, because `| head` and a later `cat` end in one.
"""

import re

from spanlane.cli.terminal import safe

_TSV = ("tsv", "tabseparated", "customseparated")
_BACKSLASH_ESCAPED = (*_TSV, "tskv", "values", "sqlinsert")
_OTHER_TEXT = ("csv", "json", "ndjson", "pretty", "vertical", "markdown", "md", "xml", "template", "lineasstring")
_TEXT = (*_BACKSLASH_ESCAPED, *_OTHER_TEXT, "prometheus", "hivetext", "rawwith")

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The characters for `safe` to judge. CRLF, and bytes that are not UTF-8, stay as they are.
_MAYBE_UNSAFE = re.compile(r"\r(?!\n)|[^\r\n\t -~\xa0-\u2027\u206a-\U0010ffff]")
# ClickHouse quotes every CSV field but numbers and NULL.
_CSV_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_TSV_FIELD = re.compile(r"[^\t\n]+")
_FORMULA = re.compile(r'[\s"]*+[-+=@]')
_NUMBER = re.compile(r"\s*+[-+](?:[\d.,:]*+(?:e[-+]?\d++)?%?|inf|nan)\s*+", re.IGNORECASE)


def is_text(format_name: str) -> bool:
    name = format_name.lower()
    return name == "raw" or name.startswith(_TEXT)


def defuse(body: bytes, format_name: str) -> bytes:
    """The result with control characters spelled out and, in CSV and TSV, a quote before each formula."""
    name, text = format_name.lower(), body.decode(errors="surrogateescape")
    if name.startswith("csv"):
        text = _CSV_QUOTED.sub(lambda field: f'"{_as_text(field[1])}"', text)
    elif name.startswith(_TSV):
        text = _TSV_FIELD.sub(lambda field: _as_text(field[0]), text)
    elif name.startswith("pretty"):  # These formats colour their own headings.
        text = _COLOUR.sub("", text)
    spell = _as_hex if name.startswith(_BACKSLASH_ESCAPED) else safe
    return _MAYBE_UNSAFE.sub(lambda found: spell(found[0]), text).encode(errors="surrogateescape")


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _as_hex(character: str) -> str:
    """ClickHouse reads this spelling back as the same character."""
    return character if safe(character) == character else "".join(f"\\x{byte:02x}" for byte in character.encode())
