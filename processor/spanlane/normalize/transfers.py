"""Recognise, by a tool's name and arguments, a transfer of control or a request to another agent."""

import re
from typing import Any

from spanlane.common.memo import Memo
from spanlane.normalize.values import label

_transfer = re.compile(
    r"(?:transfer(?:_back)?|hand_?off)[_ -]to[_ -](.*)|hand_?off|transferTo(.*)", re.I | re.S
).fullmatch
_delegation = re.compile(r"(?:delegate|ask|transfer|forward)[_ ].*to[_ ](?:coworker|member)s?", re.I | re.S).fullmatch
_namespace = re.compile(r"[^ ]{1,100}?(?:__|[-.:/ ])+").match
_TARGET_KEYS = ("agent_name", "to_agent", "target_agent", "agent", "target")
_DELEGATE_KEYS = ("coworker", "member_id", "agent_name")


def _named(arguments: Any, keys: tuple[str, ...]) -> str:
    return next(filter(None, (label(arguments.get(key)) for key in keys)), "") if type(arguments) is dict else ""


def without_namespace(name: str) -> str:
    """A name without the plugin, server or module before it, as in `billing-refund` or `tools.refund`."""
    found = _namespace(name)
    return name[found.end() :] if found else name


def _suffix(tool: str) -> str | None:
    """Return what follows the words of transfer in a tool's name, or None if it has no such words."""
    found = _transfer(tool) or _transfer(without_namespace(tool))
    return (found[1] or found[2] or "") if found else None


_suffixes: Memo[str, str | None] = Memo(_suffix, len)


def transfer_target(tool: str, arguments: Any) -> str | None:
    """Whom this tool hands over to: empty if it doesn't say, and None if it is no transfer."""
    suffix = _suffixes[tool]
    if suffix is None:
        return None
    return _named(arguments, _TARGET_KEYS) if suffix.lower() in ("", "agent") else suffix


def delegate(tool: str, arguments: Any) -> str | None:
    """Whom this tool asks to do a task and report back, in the same terms."""
    return _named(arguments, _DELEGATE_KEYS) if _delegation(tool) else None
