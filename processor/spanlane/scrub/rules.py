"""Where secrets stand. A rule has a lead, which is what comes before the secret, and a reader of the secret.

Leads suit both RE2 and `re`. RE2 is given them without their larger upper bounds, so a repeated part of a lead must be
unable to match that lead's own start: the scan would stop being linear.
"""

from typing import NamedTuple

from spanlane.scrub import columns, judge, readers
from spanlane.scrub.issuers import ISSUED
from spanlane.scrub.syntax import (
    ASSIGNS,
    BREAK,
    CERTAIN_NAME,
    COLOUR,
    DONE,
    GAP,
    LONG_ENOUGH,
    NAME,
    OPAQUE,
    OPEN,
    OPTIONAL_QUOTE,
    PLAIN,
    POSSIBLE_NAME,
    QUOTE,
    RANDOM,
    STARTS,
    TAG,
    WRAPPER,
)


class Rule(NamedTuple):
    lead: str
    hint: str
    """How the secret starts, which spares the scan most leads that have none."""
    read: readers.Reader


_COMMANDS = {
    "-p ?": "mysql|mysqldump|mysqladmin|mariadb|sshpass",
    "-p ": "(?:az|cf|docker|oc|podman|registry) login|mongo(?:sh|dump|restore|import|export)|cqlsh|cypher-shell",
    "-P ": "sqlcmd|ipmitool|mosquitto_[ps]ub|zip",
    "-a ": "(?:redis|valkey)-cli",
    "-w ": "ldap(?:search|add|modify|delete|whoami)",
}
"""The commands that take a password after each short flag, which means something else to other commands."""
_PASSWORD_FLAG = "|".join(rf"(?:{each})(?: [^\s\\|&]{{1,64}}){{0,9}} {flag}" for flag, each in _COMMANDS.items())
_DATABASE_URL = r"(?:jdbc:\w{1,16}://|(?:mysql|pgsql):host=)[\w.-]{1,99}(?::[0-9]{1,5})?(?:[/;?][\w/.;=?&-]{0,160})?"
_ARGUMENT = rf"{QUOTE}[\w@.-]{{1,64}}{QUOTE}, ?"

RULES = [
    Rule(
        "-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,16}-----",
        "",
        readers.following(
            r"(?:[A-Za-z0-9+/=\s:,]|-[A-Za-z0-9]|\\++[nr/])++", lambda body: len(body.split(b"\\n", 1)[-1]) > 15
        ),
    ),
    Rule(ISSUED, "", readers.token(r"[A-Za-z0-9_-]*+")),
    # A token of any issuer that calls itself one, as in `acmekey-…` or `acme_secret_…`.
    Rule(
        r"(?i:key|secret|token)[_-]",
        r"(?:[A-Za-z0-9]{1,16}[_-]){0,2}[A-Za-z0-9]{20}",
        readers.self_named,
    ),
    Rule("(?:AKIA|ASIA)[A-Z0-9]{16}", "", readers.token(r"\b", bool)),
    Rule(r"ya29\.[A-Za-z0-9_.-]{20}|SG\.[A-Za-z0-9_-]{16,43}\.[A-Za-z0-9_-]{16}", "", readers.token(r"[\w.-]*(?<!\.)")),
    Rule("eyJ[A-Za-z0-9_-]{8}", "", readers.token(r"[\w-]*+(?:\.{1,2}[\w-]++){0,4}", judge.is_web_token)),
    Rule(
        r"hooks\.slack\.com/services/|discord\.com/api/webhooks/|telegram\.org/bot",
        "",
        readers.following("[A-Za-z0-9/:_-]{20,}", judge.is_generated),
    ),
    Rule(
        rf"(?i:bearer)(?:(?: |%20|{COLOUR}){{1,16}})",
        OPAQUE + "{8}",
        readers.following(OPAQUE + "{8,}", judge.is_header_value),
    ),
    Rule(
        rf"(?i:authorization){OPTIONAL_QUOTE}\]?{GAP}(?:[:=,]|=>){GAP}"
        rf"\[?b?{OPTIONAL_QUOTE}[A-Za-z-]{{2,16}}(?: |%20)",
        OPAQUE + "{4}",
        readers.following(r"[A-Za-z0-9_.~+/=:-]{4,}", judge.is_header_value),
    ),
    Rule(
        rf"(?i:cookie){OPTIONAL_QUOTE}{GAP}:{GAP}\[?{OPTIONAL_QUOTE}",
        r"[\w.-]{1,64}=",
        readers.following(r"""[\w.-]{1,64}=[^\r\n"'\\]+""", lambda pairs: judge.is_given(pairs.partition(b"=")[2])),
    ),
    Rule(
        r"""(?::|%3A)(?:\\{0,15}/){2}[^\s/:"'\\\[]{0,99}:""",
        r"""[0-9]{0,64}[^0-9\s/"'\\]|/""",
        readers.following(r"""[^\s"'\\@]{1,256}+(?:@[^\s"'\\/@,]{0,64}+){0,4}(?=@)""", judge.is_url_password),
    ),
    Rule(
        r"(?:[?&]|&amp;|\\u0026)(?i:key|sig|signature|x-amz-signature|x-goog-signature|appid)=",
        PLAIN + "{16}",
        readers.following(PLAIN + "{16,}", judge.is_generated),
    ),
    Rule(
        rf" (?:-u ?|--user[ =]){OPTIONAL_QUOTE}[A-Za-z0-9_.@-]{{1,64}}:",
        PLAIN,
        readers.following(PLAIN + "+", lambda value: judge.is_unlike_words(value) and not value.isdigit()),
    ),
    Rule(
        f"(?:{_PASSWORD_FLAG}|(?i:identified by) ){OPTIONAL_QUOTE}",
        PLAIN,
        readers.following(PLAIN + "+", judge.is_unlike_words),
    ),
    # A password that is known only as the argument after a user.
    Rule(
        rf"(?:{_DATABASE_URL}{QUOTE}, ?|mysqli(?:_connect)?\({_ARGUMENT}|"
        rf"(?:\.login|NetworkCredential|PasswordCredentials?)\(){_ARGUMENT}{QUOTE}",
        PLAIN,
        readers.following(PLAIN + "+", judge.is_login),
    ),
    # Go's `user:password@tcp(host)`. A mark has a colon too, and is told apart by its bracket.
    Rule(
        ":",
        r"""[^\s:"'\\\]]{1,256}@(?:tcp|unix)\(""",
        readers.following(r".{1,256}?(?=@(?:tcp|unix)\()", judge.is_given),
    ),
    Rule(CERTAIN_NAME + ASSIGNS, r"""[^\s"'{\[]""", readers.assigned),
    Rule(POSSIBLE_NAME + ASSIGNS, LONG_ENOUGH, readers.assigned),
    # Kubernetes and many configuration files name a setting in one field, and give its value in the next.
    Rule(
        rf"{NAME}{OPTIONAL_QUOTE},?{BREAK}(?:{OPTIONAL_QUOTE}|(?:{QUOTE}|  )(?P<prefix>[A-Za-z]{{1,16}}_?))"
        rf"(?i:value|default){OPTIONAL_QUOTE} ?[:=] ?{OPEN}",
        STARTS,
        readers.in_next_field,
    ),
    Rule(
        rf"{NAME}(?:{QUOTE}| \w{{1,16}}={QUOTE}[\w#:/.-]{{0,160}}{QUOTE})?(?:>|&gt;|\\{{1,16}}u003[eE])"
        rf"(?:<!\[CDATA\[)?",
        STARTS,
        readers.element,
    ),
    Rule(rf"{NAME}</(?:key|name)>{BREAK}<(?:string|value)>", STARTS, readers.element),
    # A label and its value in neighbouring elements, as in a page's table or list.
    Rule(rf"{NAME}:? ?</\w{{1,16}}>(?::?{BREAK}{TAG}){{0,4}}:?{BREAK}", RANDOM, readers.named(judge.is_generated)),
    # A literal within calls that only convert it, as in `key = String::from("…")`.
    Rule(
        rf"{NAME}{OPTIONAL_QUOTE}\]?(?::[\w&<> ]{{1,24}}| )?(?:=|:=?|=>) ?(?:{WRAPPER}){{1,3}}b?(?P<quote>{QUOTE})",
        RANDOM,
        readers.named(judge.is_generated),
    ),
    # A call such as `setenv("API_KEY", "…")` or `setPassword("…")`, and SQL's `PASSWORD '…'`.
    Rule(rf"{NAME}(?:{QUOTE}, ?|\(| )b?(?P<quote>{QUOTE})", LONG_ENOUGH, readers.named(judge.is_generated)),
    Rule(rf"--{NAME} (?P<quote>{QUOTE})?", STARTS, readers.named(judge.is_unlike_words)),
    Rule(f"--token {OPTIONAL_QUOTE}", PLAIN, readers.following(PLAIN + "+", judge.is_unlike_words)),
    Rule(
        rf"(?:auth ?= ?|Auth)\({_ARGUMENT}{QUOTE}|"
        rf"type={QUOTE}password{QUOTE}(?: [\w-]{{1,24}}={QUOTE}[\w -]{{0,48}}{QUOTE}){{0,4}} value={QUOTE}",
        PLAIN,
        readers.following(PLAIN + "+", judge.is_given),
    ),
    # A token as a URL's user, which is how Git is given one.
    Rule("https?://", r"[\w=!#$%-]{20,256}@", readers.following(r"[\w=!#$%-]+", judge.is_generated)),
    # Oracle's `user/password@database`.
    Rule(
        rf"(?:(?:sqlplus|sqlldr|expdp|impdp|rman target)(?: -\w{{1,16}}){{0,3}} |oracle:(?:thin|oci):)"
        rf"{OPTIONAL_QUOTE}\w{{1,64}}/",
        PLAIN,
        readers.following(rf"(?:(?!@){PLAIN})+", judge.is_given),
    ),
    # A secret that is piped to a command which reads one.
    Rule(
        rf"(?:echo(?: -n)?|printf(?: {OPTIONAL_QUOTE}%s{OPTIONAL_QUOTE})?) {OPTIONAL_QUOTE}",
        rf"{PLAIN}{{6,256}}{OPTIONAL_QUOTE} ?\|(?:[^|\n\\]{{0,160}}(?i:login|passw|token|secret)| ?sudo -S)",
        readers.following(PLAIN + r"{6,256}?(?=\||(?!" + PLAIN + "))", judge.is_login),
    ),
    # A sentence or a message that says more between the name and the value.
    Rule(
        rf"{NAME}(?P<between> #?[0-9]{{1,2}}|{DONE}(?: (?:for|of)(?: [\w@./'-]{{1,48}}){{1,3}}?)?|)"
        rf"(?::| to| as) (?P<quote>{QUOTE})?",
        RANDOM,
        readers.told,
    ),
    Rule(
        rf"(?i:log|sign)(?:ged|ed)?[ -]?[io]n(?: [\w@./:-]{{1,48}}){{0,4}}? (?:with|using) {OPTIONAL_QUOTE}",
        RANDOM,
        readers.following(rf"{PLAIN}+(?<!\.)", judge.is_long_and_generated),
    ),
    # A literal as a default or as a command's option, as in `env.API_KEY ?? "…"` and `set API_KEY --value "…"`.
    Rule(
        rf"{NAME}{OPTIONAL_QUOTE}[\])]?(?: (?:\?\?|\|\||\?:|or|--body|--value) |\.unwrap_or\()(?P<quote>{QUOTE})",
        RANDOM,
        readers.named(judge.is_long_and_generated),
    ),
    # A name that goes on after the word for a secret, as in `SECRET_FOR_HOOKS = "…"`.
    Rule(
        rf"{CERTAIN_NAME}(?P<between>(?:_[A-Za-z0-9]{{1,16}}){{1,2}}) ?= ?(?P<quote>{QUOTE})?",
        RANDOM,
        readers.told,
    ),
    Rule(NAME, columns.HINT, readers.column),
    # A label with only spaces or a line's end before its value, as in a table, `.netrc` or a YAML block.
    Rule(
        rf"{NAME}(?:(?: |\t|\\{{1,16}}t|{COLOUR}){{1,64}}|:(?: [|>]-?)?(?:\r?\n|\\{{1,16}}n){BREAK})",
        RANDOM,
        readers.named(judge.is_long_and_generated),
    ),
]
