"""Replace what differs between any two runs, such as generated ids and readings of the clock, with fixed marks."""

import re
from datetime import datetime
from typing import Any

import re2

from spanlane.analysis.diff import canonical
from spanlane.common.memo import Memo
from spanlane.normalize.generated import SUSPECT
from spanlane.normalize.spelling import loads_spelt
from spanlane.normalize.values import Spelt, pruned
from spanlane.runs.model import Assembled, Instant

ID, TIME, DURATION, TOKENS, CUT = "⟨id⟩", "⟨time⟩", "⟨duration⟩", "⟨tokens⟩", "⟨cut⟩"
MARK = "⟨".encode()
"""Every mark begins with this."""

_MAX_DEPTH = 60
_MEMO_CHARACTERS = 8 << 20
_DIGIT = re.compile("[0-9]")
_CLUE = re2.compile(
    rb"\d\d:\d\d|datetime\(\d|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-|at 0x|[iI][dD]\W{0,2}[=:]"
    rb"|(?:call|toolu|tooluse|resp|msg|fc|rs)_|cmpl-"
    rb"|(?:req|run|thread|span|trace|gen)[_-][\w-]{16}|[0-9a-f]{16}|[12]\d{9}|\d ?(?:ms|ns|milli|s|\xb5s)"
)
"""Found in any text that has a `SUSPECT`. RE2 has no lookaround, but rules out prose many times faster."""
_WORTH_A_CLUE = 64
_ZONE_OFFSETS = range(-12 * 3600, 14 * 3600 + 1, 1800)
_WORD = re.compile(r"[\w-]{6,}", re.ASCII)
_ID_KEY = re.compile(
    r"(?:.*[_.-])?(?:call|tool_?call|tool_?use|response|request|run|trace|span|thread|session|conversation|invocation"
    r"|message|checkpoint|correlation|execution)[_.-]?id|(?:thought_?)?signature|encrypted_content|system_fingerprint",
    re.IGNORECASE,
)
_TIME_KEY = re.compile(
    r"ts|created|.*timestamp|(?:created|updated|completed|started|finished|fetched|generated)_?at"
    r"|(?:elapsed|latency|took|time_to_first|timeToFirst).*|.*duration_?(?:ms|ns|s|seconds)|.*time_?ms",
    re.IGNORECASE,
)
_MEASURE_KEY = re.compile(r".*(?:duration|time)", re.IGNORECASE)
_USAGE_KEYS = frozenset(("usage", "token_usage", "usage_metadata"))
_TOKEN_COUNT = re.compile(r"((?:prompt|completion|input|output|total|cached|reasoning)_tokens['\"]?[:=] ?)\d+")
_is_repr = re.compile(r"[A-Za-z_.]{1,100}\(\w+=").match
_ENVELOPE_KEYS = frozenset(("role", "arguments", "args", "function", "choices", "tool_calls", "response", "usage"))


class Masker:
    """What is `asked`, in instructions, by a user or in arguments, keeps the times and durations that someone chose."""

    def __init__(self, run: Assembled) -> None:
        facts = [source.facts for source in run.sources]
        ids = {each.call_id for each in facts} | {call.id for each in facts for call in each.calls}
        self._ids = {each for each in ids | {run.run.session_id} if each and _DIGIT.search(each) and not each.isdigit()}
        self._ids = {each for each in self._ids if _WORD.fullmatch(each)}
        self._plain_ids = any(not SUSPECT.fullmatch(each) for each in self._ids)
        self._start = run.run.started_at / 1e9
        self._end = self._start + run.run.duration_ms / 1000
        self._memo: dict[tuple[str, bool], str] = {}
        self._held = 0

    def text(self, text: str, asked: bool = False) -> str:
        # Each call repeats the conversation so far.
        if (masked := self._memo.get((text, asked))) is None:
            if self._held > _MEMO_CHARACTERS:
                self._memo, self._held = {}, 0
            self._held += len(text) + 100
            masked = self._memo[text, asked] = self._masked(text, asked)
        return masked

    def _masked(self, text: str, asked: bool) -> str:
        if self._plain_ids and _DIGIT.search(text) and not self._ids.isdisjoint(_WORD.findall(text)):
            text = _WORD.sub(lambda word: ID if word[0] in self._ids else word[0], text)
        if len(text) >= _WORTH_A_CLUE and not _CLUE.search(text.encode(errors="replace")):
            return text
        return SUSPECT.sub(lambda match: self._mark(match, asked), text)

    def _during_run(self, seconds: float, slack: float) -> bool:
        return self._start - slack <= seconds <= self._end + slack

    def _mark(self, match: re.Match[str], asked: bool) -> str:
        found = match[0]
        if match["id"] or match["hex"]:
            return ID
        if label := match["label"]:
            rest = found[len(label) :]
            return label + (SUSPECT.sub(lambda inner: self._mark(inner, asked), rest) if asked else ID)
        if match["epoch"]:
            return TIME if self._during_run(int(found[:10]), 3600) else found
        if match["duration"]:
            return found if asked else DURATION
        if not asked or _reads_like_a_clock(match):
            return TIME
        try:
            moment = datetime.fromisoformat(found)
        except ValueError:
            return found
        # A moment without a zone may be the present in any of them.
        offsets = (0,) if moment.tzinfo else _ZONE_OFFSETS
        seconds = Instant.of(moment) / 1e9
        return TIME if any(self._during_run(seconds - offset, 60) for offset in offsets) else found

    def value(self, value: Any, asked: bool = False, state: bool = False, depth: int = 0) -> Any:
        """JSON inside text is read as JSON. A framework's `state` loses its token counts and its order."""
        if type(value) is str:
            if value[:1] not in ("{", "[") or depth >= _MAX_DEPTH or type(inner := loads_spelt(value)) is str:
                text = self.text(value, asked)
                return _steady_repr(text) if state and _is_repr(text) else text
            value = inner
        if type(value) not in (dict, list):
            is_epoch = type(value) in (int, float, Spelt) and 1e9 <= value < 3e18
            return TIME if is_epoch and self.text(str(value)) == TIME else value
        if depth >= _MAX_DEPTH:
            return self.text(canonical(pruned(value)).decode(), asked)
        if type(value) is list:
            items = [self.value(item, asked, state, depth + 1) for item in value]
            return sorted(items, key=canonical) if state and items and type(items[0]) is dict else items
        kind = value.get("type")
        if kind == "tool_call_response":
            asked = False
        elif kind == "tool_call" or "role" in value:
            asked = kind == "tool_call" or value["role"] in ("user", "system", "developer")
        masked: dict[str, Any] = {}
        for key, inner in value.items():
            if state and key in _USAGE_KEYS and type(inner) is dict:
                continue
            inner = _by_key(value, key, asked) or self.value(inner, asked, state, depth + 1)
            name = self.text(key, asked)
            masked[f"{name} {len(masked)}" if name in masked else name] = inner
        return masked


def _steady_repr(text: str) -> str:
    """Where an instrumentation cuts an object's repr short depends on the lengths of the generated values in it."""
    text = _TOKEN_COUNT.sub(rf"\1{TOKENS}", text)
    if text.endswith(("...", "…")) and "⟩" in text:
        return text[: text.rindex("⟩") + 1] + CUT
    return text


def _reads_like_a_clock(match: re.Match[str]) -> bool:
    """People choose times on a whole minute, or the last second of an hour."""
    if match["clock"]:
        return not match[0].endswith((":00", ":59:59"))
    return bool((match["seconds"] or "").strip(":0.,")) and not (match["seconds"] == ":59" and ":59:59" in match[0])


def _by_key(holder: dict[str, Any], key: str, asked: bool) -> str | None:
    """The mark for a field whose name says that it is generated."""
    kind = type(holder[key])
    if kind not in (str, int, float, Spelt):
        return None
    if key == "id":
        return None if _ENVELOPE_KEYS.isdisjoint(holder) else ID
    if asked and "role" not in holder:
        return None
    return _key_marks[key] or (TIME if issubclass(kind, float) and _MEASURE_KEY.fullmatch(key) else None)


def _key_mark(key: str) -> str | None:
    return ID if _ID_KEY.fullmatch(key) else TIME if _TIME_KEY.fullmatch(key) else None


_key_marks: Memo[str, str | None] = Memo(_key_mark, len)
