"""The first decision in which two runs differ. Unlike a divergence, a difference in wording is none."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from spanlane.analysis.align import Branch, Side
from spanlane.analysis.comparable import REQUESTS, Parts, judge, tool_calls
from spanlane.analysis.compare import called, sample
from spanlane.analysis.diff import canonical, diff_json
from spanlane.normalize.model import AGENT, LLM, TOOL
from spanlane.normalize.values import clip
from spanlane.runs.model import ERROR, OK

_SYSTEM = "system"
_MAX_LEVELS = 64
_MAX_PASSED_OVER = 20

Kind = Literal["tool", "arguments", "handoff", "system_prompt", "failure"]
Read = Callable[[int], Parts]
"""This gives the content of a run's step, by its place."""


class Decision(Struct):
    """A span id is null for a run that had made its last decision."""

    kind: Kind
    a: str | None
    b: str | None
    reason: str
    passed_over: int = 0
    """How many earlier decisions differ only in values that each run was given."""


class _Choice(NamedTuple):
    branch: Branch
    kind: str
    name: str
    content: int | None = None
    """A hash of the arguments or the system prompt, if they were recorded."""
    asked_by: Branch | None = None

    @property
    def lacks_span(self) -> bool:
        return self.kind == TOOL and self.branch.step.kind == LLM

    @property
    def what(self) -> Hashable:
        return self.kind, self.branch.step.agent, self.name

    @property
    def whole(self) -> Hashable:
        return self.what, self.content


def _choices(side: Side, from_replies: bool) -> Iterator[_Choice]:
    prompts: set[Hashable] = set()
    last_call: dict[int | None, Branch] = {}
    last_turn: dict[Branch | None, Branch] = {}
    entered: set[int | None] = {None}
    for each in side.branches:
        step, hashes = each.step, {name: value >> 33 for name, value in each.digest.parts.items()}
        if step.agent_run not in entered:
            entered.add(step.agent_run)
            before, last_turn[each.parent] = last_turn.get(each.parent), each
            # An agent that takes the next turn of a conversation was handed nothing.
            if not (before and before.step.agent == step.agent and before.end <= step.started_at):
                yield _Choice(each, AGENT, "")
        if step.kind == TOOL:
            yield _Choice(each, TOOL, each.digest.name, hashes.get("arguments"), last_call.get(step.agent_run))
        elif step.kind == LLM:
            asker, last_call[step.agent_run] = last_call.get(step.agent_run), each
            # What an unrecorded reply asked for is in the next prompt.
            if from_replies and asker and asker.step.status == OK and "reply" not in asker.digest.parts:
                yield from (_Choice(each, TOOL, *call, asker) for call in each.digest.calls.get("messages", ()))
            if _SYSTEM in hashes and (prompt := _Choice(each, _SYSTEM, "", hashes[_SYSTEM])).whole not in prompts:
                prompts.add(prompt.whole)
                yield prompt
            if from_replies:
                yield from (_Choice(each, TOOL, *call, each) for call in each.digest.calls.get("reply", ()))


class _Pending:
    """The choices of one run that have not been matched yet, in order of time."""

    def __init__(self, side: Side, read: Read, prompts: dict[str, str], from_replies: bool) -> None:
        self.read, self.prompts = read, prompts
        self._choices = list(_choices(side, from_replies))
        self._asked_by = {each.branch: each.asked_by for each in self._choices if each.asked_by}
        self._places: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for n, each in enumerate(self._choices):
            self._places[each.what].append(n)
            self._places[each.whole].append(n)
        self._taken: set[int] = set()
        self._first = 0

    def head(self) -> _Choice | None:
        while self._first in self._taken:
            self._first += 1
        return self._choices[self._first] if self._first < len(self._choices) else None

    def take_head(self) -> None:
        self._taken.add(self._first)

    def take(self, key: Hashable) -> _Choice | None:
        """Take the next choice with this key, if it could as well have come before the head."""
        places, head = self._places[key], self.head()
        while places and places[0] in self._taken:
            places.popleft()
        if not (places and head) or (places[0] != self._first and not self._together(head, self._choices[places[0]])):
            return None
        self._taken.add(places[0])
        return self._choices[places[0]]

    def _together(self, one: _Choice, other: _Choice) -> bool:
        """Whether they are in parallel work, or in tool calls that one model call asked for."""
        if one.branch is other.branch:
            return one.asked_by is not None and one.asked_by is other.asked_by
        x, y = _lineage(one.branch), _lineage(other.branch)
        x, y = [each for each in x if each not in y], [each for each in y if each not in x]
        if not (x and y):
            return False
        askers = [{self._asked_by[each] for each in line if each in self._asked_by} for line in (x, y)]
        return y[-1].step.started_at < x[-1].end or not askers[0].isdisjoint(askers[1])

    def content(self, choice: _Choice) -> Any:
        parts = self.read(choice.branch.index)
        if choice.lacks_span:
            name = "reply" if choice.branch is choice.asked_by else "messages"
            calls = zip(choice.branch.digest.calls[name], tool_calls(parts, name), strict=False)
            return next((call.get("arguments") for key, call in calls if key == (choice.name, choice.content)), None)
        part = parts.get(_SYSTEM if choice.kind == _SYSTEM else "arguments")
        return part and part.masked

    def given(self, choice: _Choice) -> str:
        """All that the model had been told when it made this choice, in lower case."""
        parts = self.read(choice.asked_by.index) if choice.asked_by else {}
        return canonical([parts[name].masked for name in (_SYSTEM, "messages") if name in parts]).decode().lower()


def _lineage(branch: Branch) -> list[Branch]:
    line = [branch]
    while line[-1].parent and len(line) < _MAX_LEVELS:
        line.append(line[-1].parent)
    return line


def _pairs(a: _Pending, b: _Pending) -> Iterator[tuple[_Choice | None, _Choice | None]]:
    """The runs' choices side by side, up to and including the first two that are not of the same thing."""
    while True:
        x, y = a.head(), b.head()
        if x and (other := b.take(x.whole)):
            a.take_head()
            yield x, other
        elif y and (other := a.take(y.whole)):
            b.take_head()
            yield other, y
        elif x and (other := b.take(x.what)):
            a.take_head()
            yield x, other
        elif y and (other := a.take(y.what)):
            b.take_head()
            yield other, y
        # The other run may have left its system prompt unrecorded, or have made no model call here.
        elif x and x.kind == _SYSTEM:
            a.take_head()
        elif y and y.kind == _SYSTEM:
            b.take_head()
        else:
            if x or y:
                yield x, y
            return


def inputs_differ(a: Side, b: Side) -> bool:
    """Whether the runs were asked different things, judged by the first step of each that recorded a request."""
    x, y = (next((each for each in side.branches if REQUESTS & each.digest.parts.keys()), None) for side in (a, b))
    return bool(x and y and REQUESTS.intersection(judge(x.step, y.step, x.digest.parts, y.digest.parts).different))


def first_decision(
    sides: tuple[Side, Side], reads: tuple[Read, Read], prompts: tuple[dict[str, str], dict[str, str]]
) -> Decision | None:
    """Find the first decision that differs. `prompts` has each run's prompt versions, by agent.

    One that only repeats a difference in the inputs is passed over, unless no other differs.
    """
    from_replies = not any(each.step.kind == TOOL for side in sides for each in side.branches)
    a, b = (_Pending(*each, from_replies) for each in zip(sides, reads, prompts, strict=True))
    may_echo = inputs_differ(*sides)
    echoes: list[Decision] = []
    for x, y in _pairs(a, b):
        if not (x and y and x.what == y.what):
            return _another_way(x, y, len(echoes))
        ids = x.branch.step.span_id, y.branch.step.span_id
        if x.content != y.content and None not in (x.content, y.content):
            contents = a.content(x), b.content(y)
            found = _changed(x, ids, contents, len(echoes))
            if not (may_echo and len(echoes) < _MAX_PASSED_OVER and _is_echo(a, b, x, y, contents)):
                return found
            echoes.append(found)
        failed = [each.branch.step for each in (x, y) if each.branch.step.status == ERROR]
        if len(failed) == 1 and failed[0].kind == TOOL:
            side, error = "A" if failed[0] is x.branch.step else "B", failed[0].error
            reason = f"The {called(failed[0])} failed only in {side}" + (f": {clip(error, 200)}" if error else "")
            return Decision("failure", *ids, reason, len(echoes))
    return echoes[0] if echoes else None


def _is_echo(a: _Pending, b: _Pending, x: _Choice, y: _Choice, contents: tuple[Any, Any]) -> bool:
    """Whether each run used values that only it was given, such as its own user's id."""
    if x.kind == _SYSTEM:
        agent = x.branch.step.agent or ""
        return agent in a.prompts and a.prompts[agent] == b.prompts.get(agent)
    in_a, in_b = (dict(_leaves(content)) for content in contents)
    told_a, told_b = a.given(x), b.given(y)
    return in_a.keys() == in_b.keys() and all(
        one in told_a and one not in told_b and other in told_b and other not in told_a
        for path, one in in_a.items()
        if one != (other := in_b[path])
    )


def _leaves(content: Any) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Each plain value with its path, written as `_Pending.given` would write it."""
    stack: list[tuple[tuple[Any, ...], Any]] = [((), content)]
    while stack:
        path, value = stack.pop()
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            stack += [((*path, key), each) for key, each in items]
        else:
            yield path, canonical(value).decode().strip('"').lower()


def _changed(choice: _Choice, ids: tuple[str, str], contents: tuple[Any, Any], passed_over: int) -> Decision:
    change = sample(diff_json(*contents))
    if choice.kind == _SYSTEM:
        reason = f"The system prompt of {choice.branch.step.agent or 'the model call'} differs{change}"
        return Decision("system_prompt", *ids, reason, passed_over)
    return Decision("arguments", *ids, f"The arguments of {_named(choice)} differ{change}", passed_over)


def _named(choice: _Choice) -> str:
    if choice.kind == AGENT:
        return f"agent {choice.branch.step.agent}"
    return f"tool {clip(choice.name, 200)}" if choice.lacks_span else called(choice.branch.step)


def _another_way(x: _Choice | None, y: _Choice | None, passed_over: int) -> Decision:
    did_a, did_b = (each and f"{'went to' if each.kind == AGENT else 'called'} {_named(each)}" for each in (x, y))
    reason = f"A {did_a} where B {did_b}" if x and y else f"Only A then {did_a}" if x else f"Only B then {did_b}"
    kind: Kind = "handoff" if any(each and each.kind == AGENT for each in (x, y)) else "tool"
    return Decision(
        kind, x.branch.step.span_id if x else None, y.branch.step.span_id if y else None, reason, passed_over
    )
