"""Mask the parts of a line that vary from one occurrence of an error to the next."""

import re

from spanlane.common.memo import Memo

MASK = "…"

_STATUS = r"[45]\d\d\b(?![.,]\d)"
_KEPT = rf"""
    (?i:\b(?:status|status_code|code|http|http/[\d.]+|error|returned|responded\ with))[ :=('"]{{1,3}}{_STATUS}
        (?:(?:\ [A-Z][A-Za-z]*)*+['"]?)
  | ^{_STATUS}(?=:?\ (?:-\ )?[A-Z]|$)(?:\ [A-Z][A-Za-z]*)*+
  | \b(?:API|CSV|DNS|EOF|HTML|HTTPS?|JSON|MCP|NULL|PDF|SQL|SSL|TCP|TLS|UR[IL]|UUID|XML|YAML|None|NoneType)\b
  | (?:^|(?<=[:.]\ ))[A-Z][a-z]+(?:\ [A-Z][a-z]+)++(?=\ for\b|[:.]|$)
  | \bE(?:ACCES|AGAIN|EXIST|INVAL|ISDIR|MFILE|NOENT|NOMEM|NOSPC|NOTDIR|PERM|PIPE)\b
"""
"""An HTTP status, a format's name, a phrase in title case and an errno look like values, but tell the cause."""
_NAME = r"[A-ZÀ-Þ][a-zß-ÿ]+(?:[ '-][A-ZÀ-Þ][a-zß-ÿ]+)*+(?![\w@]|\.\w)"
_VARYING = rf"""
    \b[a-z][a-z0-9+]{{1,15}}://[^\s'"]+                                 # a URL
  | (?<![\w.+-])[\w.+-]++@[\w.-]+                                       # an email address
  | "[^"]*(?:"|$) | (?<![A-Za-z])'.*?(?:'(?![A-Za-z])|$) | `[^`]*[`'] | “[^”]*” | ‘[^’]*’ | «[^»]*» | 「[^」]*」
  | \{{(?:[^{{}}]|\{{[^{{}}]*\}})*+(?:\}}|.*)                      # an object
  | \[[^\]]*(?:\]+|$) | <[^<>]*>                                        # a list, a secret's mark or a repr
  | (?<![\w/])(?:~|\.{{1,2}}|[A-Z]:|[\w.-]++(?=/\S*[./]\w))?[/\\][^\s:,'")]+  # a path
  | (?<![A-Za-z0-9_])[$€£\#+-]?(?=[A-Za-z_-]*+\d)[A-Za-z0-9_]++(?:[.,:/+-]+[A-Za-z0-9_]++)*+%?  # a word with a digit
  | (?<=\w=)[\w.-]+                                                     # a value after its name
  | (?<=[a-z]\ )[A-Z]{{3,8}}\b                                          # a code, such as a booking's or an airport's
  | (?<=[a-z]\ ){_NAME}                                                 # a name within a sentence
"""
_PARTS = re.compile(rf"(?P<kept>{_KEPT}) | {_VARYING}", re.X)
_MASKS = re.compile(rf"{MASK}(?:[ ,]*{MASK})+")
_CUT_WORD = re.compile(rf"[A-Za-z]*{MASK}$")
_words = re.compile(r"\w+").findall
_KEY_WORDS = 20
"""A summary is cut at a length that depends on the values in it, so only the first words can be relied on."""


def masked(line: str) -> str:
    return _masked_lines[line]


def _mask_line(line: str) -> str:
    line = _CUT_WORD.sub(MASK, line)
    return _MASKS.sub(MASK, _PARTS.sub(lambda part: part["kept"] or MASK, line))


def wording(masked_line: str) -> str:
    """What two masked lines of one cause share. A value that one of them omits, case and plurals make no difference."""
    return " ".join(word.removesuffix("s") for word in _words(masked_line.lower())[:_KEY_WORDS])


_masked_lines: Memo[str, str] = Memo(_mask_line, len)
