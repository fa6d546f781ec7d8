"""The one parser of debug commands, and what each does to an app's items."""

import math
import re
import secrets
from typing import NamedTuple

from spanlane.features.handlers.model import Items, KnownHandler, Rule, Skip, end, only, reaches, without

USAGE = (
    "status | next | on [DURATION] | off | handlers [KEYWORD] | disable KEYWORD [session|global] | "
    "enable KEYWORD [session|global] | enable-all [session|global] | clear"
)
MAX_RULES = MAX_SKIPS = 100

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_DEFAULT_SECONDS, _MAX_SECONDS = 600, 86_400
_LISTED = 50


class BadCommand(Exception):
    """Nothing was changed, and the message says why."""


class Command(NamedTuple):
    verb: str
    argument: str
    session: str | None


def parse(text: str, session: str | None) -> Command:
    first, *words = text.split() or ["status"]
    verb = first.lower()
    if verb in ("disable", "enable"):
        if not words:
            raise BadCommand(f"Name the handler: {verb} KEYWORD [session|global]. `handlers` lists them.")
        # The first word is always the keyword, because a handler may be called "session".
        rest, session = _scoped(words[1:], session)
        words = [words[0], *rest]
    elif verb == "enable-all":
        words, session = _scoped(words, session)
        if words:
            raise BadCommand("enable-all takes nothing after it but `session` or `global`.")
    elif verb not in ("status", "next", "on", "off", "handlers", "clear"):
        raise BadCommand(f"{first!r} is not a command. Use {USAGE}")
    elif words and verb not in ("on", "handlers"):
        raise BadCommand(f"{verb} takes nothing after it. Use {USAGE}")
    return Command(verb, " ".join(words), session)


def _scoped(words: list[str], session: str | None) -> tuple[list[str], str | None]:
    """Take a final `session` or `global` off the words, and return the session that the command is about."""
    last = words[-1].lower() if words else ""
    if last == "global":
        return words[:-1], None
    if last == "session" and session is None:
        raise BadCommand("`session` means this session, but none is named. Name one, as with --session ID.")
    return words[:-1] if last == "session" else words, session


def apply(command: Command, items: Items, now: float) -> tuple[Items, str]:
    """The items afterwards, and what to tell the person. `clear` changes snapshots, so it is not for here."""
    verb, argument, session = command
    match verb:
        case "next":
            return _start(items, Rule(secrets.token_hex(8), "next", session, None), now)
        case "on":
            return _start(items, Rule(secrets.token_hex(8), "on", session, now + _duration(argument)), now)
        case "off":
            return _off(items, session, now)
        case "disable":
            return _disable(items, argument, session)
        case "enable":
            return _enable(items, argument, session)
        case "enable-all":
            return _enable_all(items, session)
        case "handlers":
            return items, _handlers(items, argument)
    return items, _status(items, now)


def scope(session: str | None) -> str:
    return f"session {session}" if session else "any session"


def _duration(text: str) -> float:
    if not text:
        return _DEFAULT_SECONDS
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh])", text.lower())
    if not found or not 0 < (seconds := float(found[1]) * _SECONDS[found[2]]) <= _MAX_SECONDS:
        raise BadCommand("Give a duration such as 90s, 10m or 2h, of at most 24h.")
    return seconds


def _start(items: Items, rule: Rule, now: float) -> tuple[Items, str]:
    """It takes over from the rule of the same scope, whose skips go on."""
    items = without(items, (old for old in only(Rule, items) if old.session == rule.session))
    if len(only(Rule, items)) >= MAX_RULES:
        raise BadCommand(f"An app may have {MAX_RULES} capture rules. End some with `off`.")
    skips = [_skipping(skip) for skip in only(Skip, items) if reaches(rule, skip)]
    return (*items, rule), "\n".join([_capturing(rule, now), *skips])


def _off(items: Items, session: str | None, now: float) -> tuple[Items, str]:
    items = end(items, [rule for rule in only(Rule, items) if session in (None, rule.session)])
    items = without(items, (skip for skip in only(Skip, items) if session in (None, skip.session)))
    if any(rule.session is None for rule in only(Rule, items)):
        return items, f"{_status(items, now)}\nTo end a rule for any session, give `off` without a session."
    return items, f"Capture is off for session {session}." if session else "Capture is off."


def _disable(items: Items, keyword: str, session: str | None) -> tuple[Items, str]:
    known = [handler.id for handler in only(KnownHandler, items)]
    skip = Skip(_the_one(_matching(items, known, keyword), keyword, "known handler"), session)
    items = without(items, [skip])
    if len(only(Skip, items)) >= MAX_SKIPS:
        raise BadCommand(f"An app may have {MAX_SKIPS} skips. End some with `enable` or `enable-all`.")
    active = any(reaches(rule, skip) for rule in only(Rule, items))
    return (*items, skip), _skipping(skip) + "\nIt applies once you start a capture with `next` or `on`." * (not active)


def _enable(items: Items, keyword: str, session: str | None) -> tuple[Items, str]:
    skips = [skip for skip in only(Skip, items) if session is None or skip.session in (None, session)]
    skipped = list({skip.handler for skip in skips})
    handler = _the_one(_matching(items, skipped, keyword), keyword, "skipped handler")
    if session and Skip(handler, None) in skips:
        raise BadCommand(f"{handler} is skipped for all sessions. Use `enable {handler} global`.")
    return without(items, (skip for skip in skips if skip.handler == handler)), f"{handler} runs again."


def _enable_all(items: Items, session: str | None) -> tuple[Items, str]:
    items = without(items, (skip for skip in only(Skip, items) if session in (None, skip.session)))
    if shared := [_skipping(skip) for skip in only(Skip, items) if skip.session is None]:
        advice = "To end the skips for any session too, use `enable-all global`."
        return items, "\n".join([f"Session {session} has no skips of its own now.", *shared, advice])
    return items, f"No handler is skipped in session {session} now." if session else "No handler is skipped now."


def _matching(items: Items, ids: list[str], keyword: str) -> list[str]:
    words = {each.id: f"{each.plugin or ''}\n{each.method or ''}" for each in only(KnownHandler, items)}
    return sorted(each for each in ids if keyword.casefold() in f"{each}\n{words.get(each, '')}".casefold())


def _the_one(found: list[str], keyword: str, noun: str) -> str:
    if keyword in found:
        return keyword
    if not found:
        raise BadCommand(f"No {noun} matches {keyword!r}. `handlers` lists them.")
    if len(found) > 1:
        raise BadCommand(f"{keyword!r} matches {len(found)} handlers, so nothing changed. Name one:\n{_list(found)}")
    return found[0]


def _handlers(items: Items, keyword: str) -> str:
    known, skipped = only(KnownHandler, items), {skip.handler for skip in only(Skip, items)}
    wanted = set(_matching(items, [each.id for each in known], keyword))
    lines = [
        f"{each.id}  {each.hook or '-'}  priority {each.priority or 0}" + "  skipped" * (each.id in skipped)
        for each in sorted(known, key=lambda each: (each.hook or "", each.id))
        if each.id in wanted
    ]
    return _list(lines) or (f"No handler matches {keyword!r}." if known else "No SDK has reported a handler yet.")


def _list(lines: list[str]) -> str:
    more = len(lines) - _LISTED
    return "\n".join(lines[:_LISTED]) + f"\nand {more} more; narrow them with a keyword" * (more > 0)


def _status(items: Items, now: float) -> str:
    rules = [_capturing(rule, now) for rule in only(Rule, items)] or ["Capture is off."]
    return "\n".join([*rules, *map(_skipping, only(Skip, items))])


def _capturing(rule: Rule, now: float) -> str:
    if rule.until is None:
        return f"Capturing the next message of {scope(rule.session)}."
    minutes, seconds = divmod(math.ceil(round(rule.until - now, 3)), 60)
    left = " ".join(f"{n}{unit}" for n, unit in zip((*divmod(minutes, 60), seconds), "hms", strict=True) if n)
    return f"Capturing every message of {scope(rule.session)} for {left or '0s'}."


def _skipping(skip: Skip) -> str:
    return f"Skipping {skip.handler} in captured messages of {scope(skip.session)}, until the capture ends."
