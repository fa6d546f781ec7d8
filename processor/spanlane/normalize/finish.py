"""Whether a model's reply was cut off, by the reason that its provider gave for ending it."""

import re

from spanlane.common.memo import Memo
from spanlane.normalize.content import Content
from spanlane.normalize.messages import Json
from spanlane.normalize.model import BY_FILTER, BY_LENGTH

_LENGTH = "length max_tokens max_output_tokens model_length model_context_window_exceeded"
_FILTER = "content_filter content_filtered guardrail_intervened refusal safety recitation blocklist prohibited_content"
_FILTER += " spii image_safety blocked"
_CAUSES = dict.fromkeys(_LENGTH.split(), BY_LENGTH) | dict.fromkeys(_FILTER.split(), BY_FILTER)
_in_response = re.compile(r'(?:eason(?<=(?:sh|op)_reason)|eason(?<=(?:sh|op)Reason))": ?"([\w.-]{1,40})"').search
_incomplete = re.compile(r'"incomplete_details": ?\{"reason": ?"(\w{1,40})"').search


def cut_off_by(content: Content, replies: list[Json]) -> str | None:
    stated = content.detail("finish_reason") or (replies and replies[-1].get("finish_reason"))
    if type(stated) is str and "incomplete" not in stated:
        return _causes[stated[:100]]
    response = content.field("output")
    if response and (found := _incomplete(response) or _in_response(response)):
        return _causes[found[1]]
    return None


def _cause(reasons: str) -> str | None:
    """The text may be a list of reasons, or a member of an enumeration, such as `FinishReason.LENGTH`."""
    return next(filter(None, map(_CAUSES.get, re.findall(r"\w+", reasons.lower().replace("-", "_")))), None)


_causes: Memo[str, str | None] = Memo(_cause, len)
