"""Tell whether what a tool returned is plainly an error. A text or a record that is only about errors is not one."""

import re
from typing import Any

from spanlane.normalize.messages import Json, pick, plain
from spanlane.normalize.model import Call, Failure
from spanlane.normalize.outcome import MESSAGE_LIMIT, clip_stack
from spanlane.normalize.values import clip, fold, label, literal

_OPENING = 300
_MAX_OBJECT = 20_000
"""A longer text is not parsed in search of an error's fields."""
_MAX_OWN_FIELDS = 2
"""An error may repeat a few of the call's arguments. With more fields, it is a record that has an error in it."""

_TRACEBACK = "Traceback (most recent call last):"
_CLASS = r"(?:\w+\.)*[A-Z]\w*(?:Error|Exception)|Exception"
_raised = re.compile(rf"(?:Uncaught )?({_CLASS})(?:: |\((?=['\")]))").match
_last_lines = re.compile(r"^  .*\n([A-Za-z_][\w.]*)(?:: (.*)|$)", re.M).findall
_announces_error = re.compile(
    r"""(?: (?:tool[ ]?|fatal[ ]|internal[ ]|unexpected[ ]|api[ ]|http[ ]|mcp[ ]|validation[ ])?(?:error|exception)
            (?:[ ]code:?)? (?:[ ]-?\d{3,5}|[ ]?[(\[][\w -]{1,40}[)\]])? (?::|!|[ ]-[ ]|\Z)
      | \[error\] | <(?:tool_use_)?error> | fatal:[ ] | (?:错误|錯誤|エラー)[:\uff1a]
      | error[ ](?:executing|calling|invoking|running|occurred)\b
      | error[ ](?:while|when|during|from|in[ ](?:tool|call|function)
                 |(?!handling|logging|reporting|tracking|monitoring|checking|correcting)\w+ing)\b[^\n:]*:
      | an[ ](?:unexpected[ ])?(?:error|exception)[ ](?:has[ ])?occurred(?:[:.]|[ ](?:while|when|during|\())
      | (?:tool|function)[ ](?:call[ ]|execution[ ])?(?:['"`][\w.-]+['"`][ ])?failed\b
      | failed[ ]to[ ](?=[^\n]{1,250}\Z)
    )""",
    re.I | re.X,
).match
_NUMBER = r"[±+-]?\d*\.\d+(?:e-?\d+)? ?%?"
_is_all_clear = re.compile(
    rf"\s*(?:none|null|nil|false|ok|success|n/a|no(?: errors?)?|0|-|{_NUMBER})\.?[ \t]*(?:[\r\n,;]|\Z)", re.I
).match
_is_measurement = re.compile(rf"{_NUMBER}\s*$", re.M).match
"""What follows the word "error" may say that there was none, or be a measurement."""
_CLUES = ("rror", "RROR", "alse", "ailed", "xception", "Traceback")
"""An object with none of these is not parsed. Most lack their first letter, which may be in either case."""

_WRAPPERS = ({"result"}, {"output"}, {"content"})
_REASONS = ("error", "errormessage", "errormsg")
_WORDING = ("message", "msg", "detail", "details", "reason", "description", "errordescription")
_PAYLOADS = ("data", "result", "results", "output", "items")
_STATES = ("status", "state", "level")
_ENVELOPE = frozenset(
    (*_REASONS, *_WORDING, "status", "success", "ok", "code", "type", "errorcode", "errortype", "statuscode")
) | {"jsonrpc", "requestid", "timestamp", "path", "hint", "retryable", "retryafter", "stack", "traceback"}


def error_in(text: str, envelope: Any = None) -> Failure | None:
    """`text` is a tool's whole result, and `envelope` is the value that it was taken out of."""
    text = text.lstrip()
    found = _in_object(text) if text[:1] == "{" else _in_text(text)
    if not found and type(envelope) is dict and _is_flagged(envelope):
        return _failure(None, text)
    return found


def result_in_prompt(part: Json) -> Call:
    """Read the part of a message that gives a model a tool's result."""
    text, flagged = plain(part["response"]), "is_error" in part
    return Call(label(part["id"]), None, clip(text), flagged, error_in(text, part if flagged else part["response"]))


def _failure(kind: str | None, message: str, stack: str | None = None) -> Failure:
    return Failure(kind, clip(message.strip(), MESSAGE_LIMIT) or None, clip_stack(stack), inferred=True)


def _is_flagged(envelope: Json) -> bool:
    """These are the flags of MCP, of LangChain's and Bedrock's tool messages, and of Vercel's outputs."""
    if envelope.get("isError") is True or envelope.get("is_error") is True:
        return True
    is_message = "tool_call_id" in envelope or "toolUseId" in envelope
    return (is_message and envelope.get("status") == "error") or envelope.get("type") in ("error-text", "error-json")


def _in_text(text: str) -> Failure | None:
    if text.startswith(_TRACEBACK):
        kind, message = (_last_lines(text[-_MAX_OBJECT:].replace("\r\n", "\n")) or [(None, "")])[-1]
        return _failure(label(kind), message, text)
    opening = text[:_OPENING].rstrip()
    if raised := _raised(opening):
        message = text[raised.end() :]
        if raised[0].endswith("("):
            message = message.rstrip().removesuffix(")").strip("'\"")
        elif _is_measurement(opening, raised.end()):
            return None  # "StandardError: 0.3" is a measurement.
        return _failure(raised[1], message)
    announced = _announces_error(opening)
    return _failure(None, text) if announced and not _is_all_clear(opening, announced.end()) else None


def _in_object(text: str) -> Failure | None:
    value = literal(text) if len(text) <= _MAX_OBJECT and any(map(text.__contains__, _CLUES)) else None
    if type(value) is not dict:
        return None
    if _is_flagged(value):
        said = plain(pick(value, "content", "message", "error") or value)
        return _in_text(said) or _failure(None, said)
    if value.keys() in _WRAPPERS:
        [inner] = value.values()
        if type(inner) is not dict:
            return _in_text(plain(inner))
        value = inner
    fields = {fold(key): item for key, item in value.items() if item or item is False}
    if "data" in value and fields.keys() <= {"errors", "extensions"} and type(value.get("errors")) is list:
        fields = {"error": next(iter(value["errors"]), None)}  # This is how GraphQL fails.
    reason = next((fields[key] for key in _REASONS if _is_reason(fields.get(key))), None)
    if not _reports_failure(fields, reason is not None):
        return None
    if type(reason) is dict:
        fields = {fold(key): item for key, item in reason.items()}
    wording = (each for each in (reason, *map(fields.get, _WORDING)) if each and type(each) is str)
    message = ": ".join(dict.fromkeys(wording)) or text
    kind = label(pick(fields, "errortype", "type", "errorcode", "code"))
    return _in_text(message) or _failure(kind if kind != "error" else None, message)


def _is_reason(error: Any) -> bool:
    if type(error) is dict:
        return error.get("code") not in (0, "0", 200) and any(error.values())
    if type(error) is list:
        return bool(error) and type(error[0]) is str
    return error is True or (type(error) is str and bool(error.strip()) and not _is_all_clear(error))


def _reports_failure(fields: Json, has_reason: bool) -> bool:
    """Whether the object is about this call's own failure, and not about that of something which it looked up."""
    verdict, status = pick(fields, "success", "ok"), str(fields.get("status")).lower()
    if verdict is True or status in ("ok", "success"):
        return False
    own = fields.keys() - _ENVELOPE
    if not own:
        return has_reason or verdict is False or status == "error"
    if not has_reason:
        return False
    if verdict is False:
        return True
    if not own.isdisjoint(_PAYLOADS):
        return False
    if next(iter(fields)) in _REASONS:
        return True
    return len(own) <= _MAX_OWN_FIELDS and (status == "error" or fields.keys().isdisjoint(_STATES))
