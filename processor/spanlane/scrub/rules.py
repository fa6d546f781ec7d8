"""Where secrets stand. A rule has a lead, which is what comes before the secret, and a reader of the secret.

Reach: a rule looks at most `BEHIND` bytes before its lead, which is at most `LEAD` bytes long, and at most `SECRET`
bytes after it. Nothing further away changes what it decides.

Leads suit both RE2 and `re`. RE2 is given them without their larger upper bounds, so a repeated part of a lead must be
unable to match that lead's own start: the scan would stop being linear.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from spanlane.scrub import columns, judge, names

BEHIND, LEAD, SECRET = 100, 512, 16 << 10

Place = tuple[int, int]
Reader = Callable[[re.Match[bytes]], Place | list[Place] | None]
"""Gives the place of each secret after this lead. An empty place ends a stretch that needn't be read again."""


class Rule(NamedTuple):
    lead: str
    hint: str
    """How the secret starts, which spares the scan most leads that have none."""
    read: Reader


_COLOUR = r"(?:\x1b|\\{1,16}(?:u001[bB]|x1[bB]|033|e))\[[0-9;]{0,24}m"
_GAP = rf"(?:[ \t*]|\\{{1,16}}t|{_COLOUR}){{0,64}}"
_BREAK = r"(?:\s|\\{1,16}[nrt]){0,99}"
_QUOTE = r"""(?:\\{0,15}["']|`|&quot;|&#34;|%22|\\{1,16}u002[27])"""
_TYPE = r"(?:: ?(?:&?str|[Ss]tring|SecretStr|bytes|Final|(?:Optional|Final)\[str\]|str \| None)| string) ?="
_SAYS = r"(?:is|was|(?:is |was |has been )?(?:set|reset|changed) to|is now):? "
_SIGN = rf"(?:{_TYPE}|:=|=>|->|==?|:|\||│|\\{{1,16}}u2502|- |：|%3[ADad]|{_SAYS})"
_FIRM_SIGNS = (b":", b"=", b"=>", b"%3A", b"%3D", b"%3a", b"%3d", "：".encode())
_LOGINS = (b"pass", b"auth", b"authorization", b"credential", b"credentials")
_OPEN = rf"(?:(?:SecretStr\(|[\[(]?{_BREAK})[bru]?(?P<quote>{_QUOTE}))?"
_OPTIONAL_QUOTE = f"{_QUOTE}?"
_PLAIN = r"""[^\s"'`\\&,;<>(){}\[\]\x1b]"""
_OPAQUE = r"[A-Za-z0-9_.~+/=-]"

# Punctuation belongs to a value without quotes, unless the next field, a tag or a mark comes after it.
_unquoted = re.compile(
    rf"{_PLAIN}++(?:[&,;>(){{}}\[\]]++(?![\w.-]{{1,40}}[=:])(?=[!#$%*+@^~]{{0,4}}\w){_PLAIN}++)*+"
    rf"(?:[(\[](?!redacted))?".encode()
).match
_line_end = re.compile(rb"""\r?\n|\\+[nr]|\\*"|$""").match
_in_blob = re.compile(rb"[A-Za-z0-9+/_-]{%d}" % BEHIND).fullmatch
_ends_a_word = re.compile(
    rb"(?:[^A-Za-z0-9]|\\[nrt]|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|%[0-9A-Fa-f]{2}|\[[0-9;]*[mK])\Z"
).search


@cache
def _quoted(quote: bytes) -> re.Pattern[bytes]:
    """A value up to its closing quote. At any depth of JSON, a quote within it has more backslashes than that one."""
    depth = quote.count(b"\\")
    if quote.endswith(b'"') and depth in (0, 1, 3, 7):
        inner = rb'(?:\\{%d})*+\\{%d}"' % (2 * depth + 2, 2 * depth + 1)
        return re.compile(rb'(?:[^"\\\n]++|\\++[^"\\\n]|' + inner + rb")++")
    return re.compile(rb"(?:(?!" + re.escape(quote) + rb""")(?:[^"'\\\n]|\\++[^"'\\\nn]))++""")


def _quote(lead: re.Match[bytes]) -> bytes | None:
    return lead["quote"] if "quote" in lead.re.groupindex else None


def _value(lead: re.Match[bytes]) -> re.Match[bytes] | None:
    text, start, quote = lead.string, lead.end(), _quote(lead)
    if not quote:
        return _unquoted(text, start, start + SECRET)
    # In `input("Password: ")`, the quote ends a string and starts none.
    is_field = lead.groupdict().get("closing") == quote
    if not is_field and (text[start : start + 1] in b" \t\r\n,:;)}]+.\\" or text.startswith(b"%(", start)):
        return None
    return _quoted(quote).match(text, start, start + SECRET)


def _name(lead: re.Match[bytes]) -> bytes:
    return lead.string[max(0, lead.start() - 24) : lead.end("name")]


def _judged(lead: re.Match[bytes], check: Callable[[bytes], bool]) -> Place | None:
    name = _name(lead)
    if names.is_harmless(name) or not (found := _value(lead)):
        return None
    value = found[0] if _quote(lead) else found[0].rstrip(b".*:") or found[0]
    if not lead.groupdict().get("certain"):
        is_login = lead["name"].lower() in _LOGINS and lead.groupdict().get("sign") in (b":", b"=")
        check = judge.is_login if is_login else judge.is_generated
    if check(value) and (_quote(lead) or not judge.is_code(value)):
        return found.start(), found.start() + len(value)
    # A long value that is no secret is not read again for each name within it.
    return (found.end(), found.end()) if len(value) > judge.LONG and not _quote(lead) else None


def _assigned(lead: re.Match[bytes]) -> Place | None:
    """The firmer the syntax, the less the value itself has to look like a secret."""
    sign, text = lead["sign"], lead.string
    is_prose = not sign.endswith(_FIRM_SIGNS) or sign == b"==" or lead["owner"] or _quote(lead) == b"`"
    if _quote(lead):
        return _judged(lead, judge.is_unlike_words if is_prose else judge.is_given)
    if (lead["closing"] or b"").endswith(b'"'):
        return None  # A mark in place of a JSON number would break the JSON.
    if is_prose or not (found := _unquoted(text, lead.end(), lead.end() + judge.LONG)):
        return _judged(lead, judge.is_unlike_words)
    is_argument = text[found.end() : found.end() + 1] in (b",", b")") and not lead["name"].isupper()
    is_setting = sign == b"=" and lead.end("name") + 1 == lead.end() and not is_argument
    is_yaml = sign == b":" and found[0].isalpha() and found[0].islower() and _line_end(text, found.end())
    is_firm = is_setting or (is_yaml and len(found[0]) > 5 and not lead["name"].istitle())
    return _judged(lead, judge.is_given if is_firm else judge.is_unlike_words)


def _named(check: Callable[[bytes], bool]) -> Reader:
    return lambda lead: _judged(lead, check)


def _next(secret: str, check: Callable[[bytes], bool]) -> Reader:
    match = re.compile(secret.encode()).match

    def read(lead: re.Match[bytes]) -> Place | None:
        if not (found := match(lead.string, lead.end(), lead.end() + SECRET)):
            return None
        if check(found[0]):
            return found.span()
        return (found.end(), found.end()) if len(found[0]) > judge.LONG else None

    return read


def _token(rest: str, check: Callable[[bytes], bool] = lambda token: not judge.is_slug(token)) -> Reader:
    """For a secret that is known by its own start, and so includes its lead."""
    match = re.compile(rest.encode()).match

    def read(lead: re.Match[bytes]) -> Place | None:
        text, start = lead.string, lead.start()
        if start and not _ends_a_word(text, max(0, start - 24), start):
            return None
        if not (found := match(text, lead.end(), start + SECRET)):
            return None
        end = found.end()
        # A megabyte of base64 often holds, by chance, what looks like the start of a token.
        in_blob = start >= BEHIND and _in_blob(text, start - BEHIND, start)
        return (start, end) if not in_blob and check(text[start:end]) else (end, end)

    return read


_element_text = re.compile(rb"""(?:[^\s<"\\\]&]|&amp;| (?!<))++(?=</|\]\]>|&lt;/|\\++u003[cC])""").match


def _element(lead: re.Match[bytes]) -> Place | None:
    if names.is_harmless(_name(lead)) or not (found := _element_text(lead.string, lead.end(), lead.end() + LEAD)):
        return None
    return (
        found.span() if (judge.is_given if lead.groupdict().get("certain") else judge.is_generated)(found[0]) else None
    )


def _column(lead: re.Match[bytes]) -> list[Place]:
    name = lead.start()
    return list(columns.secrets_under(lead.string, name, max(0, name - BEHIND), name + LEAD, name + SECRET))


_names_another_thing = re.compile(
    rb"(?i)(?:\b|_)(?:id|uuid|name|hash|hashed|digest|fingerprint|version|user|account|customer|client|project|"
    rb"request|session|ticket|order|commit)s?\W*+(?:is\W*+)?\Z"
).search


def _told(lead: re.Match[bytes]) -> Place | None:
    """In `password reset for user: …`, the value is the user's id."""
    return None if _names_another_thing(lead["between"]) else _judged(lead, _is_long_and_generated)


def _is_long_and_generated(value: bytes) -> bool:
    return len(value) >= 16 and judge.is_generated(value)


def _in_next_field(lead: re.Match[bytes]) -> Place | None:
    if not _quote(lead) and lead[0].rstrip(b": ").endswith(b'"'):
        return None  # A mark in place of a JSON number would break the JSON.
    return _judged(lead, judge.is_unlike_words if lead["prefix"] else judge.is_given)


def _is_url_password(value: bytes) -> bool:
    return judge.is_given(value) and not re.match(rb"(?:[0-9]{1,5}|port|\$?\{\w+\})[/?#]|/[A-Za-z]+/", value)


def _is_web_token(token: bytes) -> bool:
    return b".eyJ" in token or token.count(b".") > 1


def _is_header_value(value: bytes) -> bool:
    return judge.is_unlike_words(value) and not re.fullmatch(rb"[a-z_]{1,16}=|[0-9]+\.[0-9.]*", value)


_ISSUED = "|".join(
    (
        r"sk-[A-Za-z0-9_-]{16}",  # OpenAI, Anthropic, Langfuse and many that copy them
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16}",
        r"(?:gh[pousr]|hf|gsk|npm|r8|whsec|pcsk|sl[iva]|shpat|shpss|dop_v1|sbp|glsa|ntn|lin_api)_[A-Za-z0-9_]{30}",
        r"(?:github_pat|lsv2_[a-z]{2}|pylf_v\d|sb_secret|dckr_pat)_[A-Za-z0-9_]{20}",
        r"(?:glpat|xai|pplx|tvly|nvapi|xapp|xox[abeprs]|pypi|GOCSPX|AGE-SECRET-KEY)-[A-Za-z0-9_-]{18}",
        r"AIza[A-Za-z0-9_-]{35}|dapi[0-9a-f]{32}|hv[sb]\.[A-Za-z0-9_-]{24}",
    )
)
NAME = f"(?P<name>(?P<certain>{names.CERTAIN})|{names.POSSIBLE})"
CERTAIN_NAME = f"(?P<name>(?P<certain>{names.CERTAIN}))"
POSSIBLE_NAME = f"(?P<name>{names.POSSIBLE})"
_OWNER = r"(?P<owner> (?:for|of)(?: [\w@./'-]{1,48}){1,4}?)?"
_ASSIGNS = rf"{_OWNER}(?P<closing>{_QUOTE})?\]?{_GAP}(?P<sign>{_SIGN}){_GAP}{_OPEN}"
_LONG_ENOUGH = r"[A-Za-z0-9_.~+/=:|!@#$%-]{8}"
_STARTS = r"""[^\s"'\\<{\[]"""
_RANDOM = r"[A-Za-z_+/.!#$%@-]{0,32}[0-9][\w+/.!#$%@-]{3}|[A-Za-z0-9+/]{16}"
_WRAPPER = r"(?:&|new )?(?:\[\])?\w{1,48}(?:(?:\.|::)\w{1,48}){0,3}!?\("
_TAG = r"""</?[A-Za-z][\w:-]{0,24}(?: [^<>\n]{0,99})?/?>"""
_DONE = r"(?:(?: is| was| has been)? (?:[a-z]{2,16}ed|given|sent|set|reset)|(?: is| was) [a-z]{2,16})"

RULES = [
    Rule(
        "-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,16}-----",
        "",
        _next(r"(?:[A-Za-z0-9+/=\s:,]|-[A-Za-z0-9]|\\++[nr/])++", lambda body: len(body.split(b"\\n", 1)[-1]) > 15),
    ),
    Rule(_ISSUED, "", _token(r"[A-Za-z0-9_-]*+")),
    Rule("(?:AKIA|ASIA)[A-Z0-9]{16}", "", _token(r"\b", bool)),
    Rule(r"ya29\.[A-Za-z0-9_.-]{20}|SG\.[A-Za-z0-9_-]{16,43}\.[A-Za-z0-9_-]{16}", "", _token(r"[\w.-]*(?<!\.)")),
    Rule("eyJ[A-Za-z0-9_-]{8}", "", _token(r"[\w-]*+(?:\.{1,2}[\w-]++){0,4}", _is_web_token)),
    Rule(
        r"hooks\.slack\.com/services/|discord\.com/api/webhooks/|telegram\.org/bot",
        "",
        _next("[A-Za-z0-9/:_-]{20,}", judge.is_generated),
    ),
    Rule(rf"(?i:bearer)(?:(?: |%20|{_COLOUR}){{1,16}})", _OPAQUE + "{8}", _next(_OPAQUE + "{8,}", _is_header_value)),
    Rule(
        rf"(?i:authorization){_OPTIONAL_QUOTE}\]?{_GAP}(?:[:=,]|=>){_GAP}"
        rf"\[?b?{_OPTIONAL_QUOTE}[A-Za-z-]{{2,16}}(?: |%20)",
        _OPAQUE + "{4}",
        _next(r"[A-Za-z0-9_.~+/=:-]{4,}", _is_header_value),
    ),
    Rule(
        rf"(?i:cookie){_OPTIONAL_QUOTE}{_GAP}:{_GAP}\[?{_OPTIONAL_QUOTE}",
        r"[\w.-]{1,64}=",
        _next(r"""[\w.-]{1,64}=[^\r\n"'\\]+""", lambda pairs: judge.is_given(pairs.partition(b"=")[2])),
    ),
    Rule(
        r"""(?::|%3A)(?:\\{0,15}/){2}[^\s/:"'\\\[]{0,99}:""",
        r"""[0-9]{0,64}[^0-9\s/"'\\]|/""",
        _next(r"""[^\s"'\\@]{1,256}+(?:@[^\s"'\\/@,]{0,64}+){0,4}(?=@)""", _is_url_password),
    ),
    Rule(
        r"(?:[?&]|&amp;|\\u0026)(?i:key|sig|signature|x-amz-signature|x-goog-signature|appid)=",
        _PLAIN + "{16}",
        _next(_PLAIN + "{16,}", judge.is_generated),
    ),
    Rule(
        rf" (?:-u ?|--user[ =]){_OPTIONAL_QUOTE}[A-Za-z0-9_.@-]{{1,64}}:",
        _PLAIN,
        _next(_PLAIN + "+", lambda value: judge.is_unlike_words(value) and not value.isdigit()),
    ),
    Rule(
        r"(?:(?:mysql|mysqldump|mariadb|sshpass|docker login)(?: [^\s\\]{1,64}){0,6} -p ?|"
        rf"redis-cli(?: [^\s\\]{{1,64}}){{0,6}} -a |(?i:identified by) ){_OPTIONAL_QUOTE}",
        _PLAIN,
        _next(_PLAIN + "+", judge.is_unlike_words),
    ),
    Rule(CERTAIN_NAME + _ASSIGNS, r"""[^\s"'{\[]""", _assigned),
    Rule(POSSIBLE_NAME + _ASSIGNS, _LONG_ENOUGH, _assigned),
    # Kubernetes and many configuration files name a setting in one field, and give its value in the next.
    Rule(
        rf"{NAME}{_OPTIONAL_QUOTE},?{_BREAK}(?:{_OPTIONAL_QUOTE}|(?:{_QUOTE}|  )(?P<prefix>[A-Za-z]{{1,16}}_?))"
        rf"(?i:value|default){_OPTIONAL_QUOTE} ?[:=] ?{_OPEN}",
        _STARTS,
        _in_next_field,
    ),
    Rule(
        rf"{NAME}(?:{_QUOTE}| \w{{1,16}}={_QUOTE}[\w#:/.-]{{0,160}}{_QUOTE})?(?:>|&gt;|\\{{1,16}}u003[eE])"
        rf"(?:<!\[CDATA\[)?",
        _STARTS,
        _element,
    ),
    Rule(rf"{NAME}</(?:key|name)>{_BREAK}<(?:string|value)>", _STARTS, _element),
    # A label and its value in neighbouring elements, as in a page's table or list.
    Rule(rf"{NAME}:? ?</\w{{1,16}}>(?::?{_BREAK}{_TAG}){{0,4}}:?{_BREAK}", _RANDOM, _named(judge.is_generated)),
    # A literal within calls that only convert it, as in `key = String::from("…")`.
    Rule(
        rf"{NAME}{_OPTIONAL_QUOTE}\]?(?::[\w&<> ]{{1,24}}| )?(?:=|:=?|=>) ?(?:{_WRAPPER}){{1,3}}b?(?P<quote>{_QUOTE})",
        _RANDOM,
        _named(judge.is_generated),
    ),
    # A call such as `setenv("API_KEY", "…")` or `setPassword("…")`, and SQL's `PASSWORD '…'`.
    Rule(rf"{NAME}(?:{_QUOTE}, ?|\(| )b?(?P<quote>{_QUOTE})", _LONG_ENOUGH, _named(judge.is_generated)),
    Rule(rf"--{NAME} (?P<quote>{_QUOTE})?", _STARTS, _named(judge.is_unlike_words)),
    Rule(f"--token {_OPTIONAL_QUOTE}", _PLAIN, _next(_PLAIN + "+", judge.is_unlike_words)),
    Rule(
        rf"(?:auth ?= ?|Auth)\({_QUOTE}[\w@.-]{{1,64}}{_QUOTE}, ?{_QUOTE}|"
        rf"type={_QUOTE}password{_QUOTE}(?: [\w-]{{1,24}}={_QUOTE}[\w -]{{0,48}}{_QUOTE}){{0,4}} value={_QUOTE}",
        _PLAIN,
        _next(_PLAIN + "+", judge.is_given),
    ),
    # A token as a URL's user, which is how Git is given one.
    Rule("https?://", r"[\w=!#$%-]{20,256}@", _next(r"[\w=!#$%-]+", judge.is_generated)),
    # Oracle's `user/password@database`.
    Rule(
        rf"(?:(?:sqlplus|sqlldr|expdp|impdp|rman target)(?: -\w{{1,16}}){{0,3}} |oracle:(?:thin|oci):)"
        rf"{_OPTIONAL_QUOTE}\w{{1,64}}/",
        _PLAIN,
        _next(rf"(?:(?!@){_PLAIN})+", judge.is_given),
    ),
    # A secret that is piped to a command which reads one.
    Rule(
        rf"(?:echo(?: -n)?|printf(?: {_OPTIONAL_QUOTE}%s{_OPTIONAL_QUOTE})?) {_OPTIONAL_QUOTE}",
        rf"{_PLAIN}{{6,256}}{_OPTIONAL_QUOTE} ?\|(?:[^|\n\\]{{0,160}}(?i:login|passw|token|secret)| ?sudo -S)",
        _next(_PLAIN + r"{6,256}?(?=\||(?!" + _PLAIN + "))", judge.is_login),
    ),
    # A sentence or a message that says more between the name and the value.
    Rule(
        rf"{NAME}(?P<between> #?[0-9]{{1,2}}|{_DONE}(?: (?:for|of)(?: [\w@./'-]{{1,48}}){{1,3}}?)?|)"
        rf"(?::| to| as) (?P<quote>{_QUOTE})?",
        _RANDOM,
        _told,
    ),
    Rule(
        rf"(?i:log|sign)(?:ged|ed)?[ -]?[io]n(?: [\w@./:-]{{1,48}}){{0,4}}? (?:with|using) {_OPTIONAL_QUOTE}",
        _RANDOM,
        _next(rf"{_PLAIN}+(?<!\.)", _is_long_and_generated),
    ),
    Rule(NAME, columns.HINT, _column),
    # A label with only spaces or a line's end before its value, as in a table, `.netrc` or a YAML block.
    Rule(
        rf"{NAME}(?:(?: |\t|\\{{1,16}}t|{_COLOUR}){{1,64}}|:(?: [|>]-?)?(?:\r?\n|\\{{1,16}}n){_BREAK})",
        _RANDOM,
        _named(_is_long_and_generated),
    ),
]
