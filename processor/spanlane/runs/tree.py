"""Join a run's records and link them into a tree, whatever is missing, repeated or out of order."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from operator import attrgetter

from spanlane.normalize.model import FAILED, FINE, FINISHED, NOTE, REDACTED_SCOPE, STARTED, Facts, Failure, Span, Usage
from spanlane.normalize.values import clip
from spanlane.runs.model import Finding
from spanlane.runs.repairs.downstream import is_downstream
from spanlane.runs.repairs.logged_steps import with_logged_steps

MAX_SPANS = 125_000
MAX_FINDINGS = 20
"""A run keeps at most this many findings of each kind."""
SDK_LIBRARY = "spanlane_sdk"
"""The instrumentation scope of spanlane's own SDK."""
_MAX_INFERRED_DEPTH = 32
_YEAR = 365 * 86400 * 10**9

by_time = attrgetter("start", "rank")


class Node:
    """A span, and what assembly has concluded of it. The span and its facts are never changed."""

    __slots__ = (
        "called",
        "children",
        "depth",
        "end",
        "facts",
        "failure",
        "key",
        "kind",
        "outcome",
        "owner",
        "parent",
        "rank",
        "span",
        "start",
        "usage",
    )

    def __init__(self, span: Span, rank: int) -> None:
        self.span, self.rank = span, rank
        facts = span.facts
        self.facts: Facts = facts
        self.key = span.span_id
        """The key is unique in the run, and stays the same as the run grows."""
        self.start, self.end = span.start, span.end
        self.kind = facts.kind
        self.outcome = facts.outcome
        self.failure: Failure | None = facts.failure
        self.usage: Usage | None = facts.usage
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.depth = 0
        self.owner: Agent | None = None
        self.called: Agent | None = None

    @property
    def name(self) -> str:
        return self.facts.title or self.span.name

    @property
    def actor(self) -> str:
        """Who took this step, to begin a sentence."""
        return self.owner.label if self.owner else "The app"

    @property
    def error(self) -> str | None:
        failure = self.failure
        return clip(": ".join(filter(None, (failure.type, failure.message)))) or None if failure else None

    @property
    def returned_error(self) -> bool:
        """Its failure is inferred from its result, so it raised nothing in the steps above it."""
        return bool(self.failure and self.failure.inferred)

    @property
    def cancelled(self) -> bool:
        return "Cancel" in str(self.failure and self.failure.type)

    @property
    def running(self) -> bool:
        return self.facts.form == STARTED


class Agent:
    """One turn of an agent."""

    def __init__(
        self, name: str | None, node: Node, parent: "Agent | None", caller: Node | None, inferred: bool
    ) -> None:
        self.name, self.node, self.parent, self.caller, self.inferred = name, node, parent, caller, inferred
        self.start, self.end, self.rank = node.start, node.end, node.rank
        self.spans = [node]
        """The spans that stand for the agent itself."""
        self.work: list[Node] = []
        """Its own model calls, tool calls and handoffs, in time order."""
        self.last_model_call: Node | None = None
        self.spanless = False
        self.asked_by: Node | None = None
        """The model call that is the only evidence of its name."""
        self.index = 0
        self.outcome = FINE
        self.handed_to: Agent | None = None
        self.handed_from: Agent | None = None
        self.parallel_with: dict[str, None] = {}

    @property
    def label(self) -> str:
        """An agent with no name goes by that of the tool that runs it."""
        if self.name:
            return self.name
        tool = self.caller.facts.tool if self.caller else None
        return tool or self.node.name.removeprefix("invoke_agent ") or "agent"

    @property
    def running(self) -> bool:
        return self.node.running

    def may_contain(self, other: "Agent | None") -> bool:
        """Ask this before inferring a parent, so that no agent becomes its own ancestor. Past a depth, it says yes."""
        for _ in range(_MAX_INFERRED_DEPTH):
            if other is None or other is self:
                return other is self
            other = other.parent
        return True


class Tree:
    def __init__(self, records: Iterable[Span], limit: int = MAX_SPANS) -> None:
        self.findings: list[Finding] = []
        self.tool_in_finding: dict[tuple[str, str], str] = {}
        """The tool that a finding is about, by its span and message. One model call may ask for several."""
        self._found: defaultdict[str, int] = defaultdict(int)
        distinct: dict[tuple[str, int], Span] = {}
        for record in records:
            other = distinct.setdefault((record.span_id, record.fingerprint), record)
            if other is not record and other != record and repr(record) < repr(other):
                distinct[record.span_id, record.fingerprint] = record
        self.record_count = len(distinct)
        self.loose_notes: list[Span] = []
        """Log records whose span has not arrived."""
        # A redacted copy may have been stored before its original. It adds nothing to that.
        originals = [record for record in distinct.values() if record.facts.library != REDACTED_SCOPE]
        spans = self._join(originals or list(distinct.values()))
        spans.sort(key=lambda span: (span.start, -span.end, span.span_id, span.fingerprint))
        if len(spans) > limit:
            self.find("run_too_large", spans[limit].span_id, f"Only the first {limit:,} spans are assembled")
            del spans[limit:]
        self.timeline = [Node(span, rank) for rank, span in enumerate(spans)]
        """The nodes are in the order of their starts."""
        self.roots: list[Node] = []
        self.orphans: list[Node] = []
        self.nodes: list[Node] = []
        """Here every parent comes before its children."""
        if spans:
            self._repair_times()
            self._link()

    def find(self, kind: str, span_id: str, message: str, tool: str | None = None) -> None:
        self._found[kind] += 1
        if self._found[kind] <= MAX_FINDINGS:
            self.findings.append(Finding(kind, span_id, message))
            if tool:
                self.tool_in_finding[span_id, message] = tool

    def _join(self, records: list[Span]) -> list[Span]:
        spans = [record for record in records if record.facts.form == FINISHED]
        if len(spans) == len(records):
            return spans
        if events := [record for record in records if record.facts.logged and record.facts.form != FINISHED]:
            spans = with_logged_steps(spans, events)
        known = {span.span_id for span in spans}
        notes: defaultdict[str, list[Span]] = defaultdict(list)
        logs = (record for record in records if record.facts.form != FINISHED)
        for log in sorted(logs, key=lambda log: (log.start or log.end, log.end, log.span_id, log.fingerprint)):
            if log.facts.form == NOTE:
                notes[log.span_id].append(log)
            elif log.span_id and log.span_id not in known and log.facts.started_as:
                known.add(log.span_id)
                start = log.start or log.end
                spans.append(Span(log.span_id, *log.facts.started_as, start, start, log.fingerprint, log.facts))
        spans.sort(key=attrgetter("start", "fingerprint"))
        joined = [_with_notes(span, notes.pop(span.span_id)) if span.span_id in notes else span for span in spans]
        self.loose_notes = [note for waiting in notes.values() for note in waiting]
        return joined

    def _repair_times(self) -> None:
        timed = [node.start for node in self.timeline if node.start] or [self.timeline[0].end]
        usual, repaired = timed[len(timed) // 2], False
        low, high = max(1, usual - _YEAR), usual + _YEAR
        for node in self.timeline:
            if low <= node.start <= node.end <= high:
                continue
            if not low <= node.start <= high:
                node.start, problem = node.end if low <= node.end <= high else usual, "has no believable start time"
            else:
                problem = "ends before it starts" if 0 < node.end < node.start else "has no believable end time"
            node.end, repaired = node.start, True
            self.find("bad_timestamps", node.key, f"{node.name} {problem}, and is shown as an instant")
        if repaired:
            self.timeline.sort(key=by_time)

    def _link(self) -> None:
        by_id: dict[str, Node] = {}
        same_id: dict[str, list[Node]] = {}
        for node in self.timeline:
            first = by_id.setdefault(node.key, node)
            if first is not node:
                same_id.setdefault(node.key, [first]).append(node)
                self.find("duplicate_span_id", node.key, f"{first.name} and {node.name} have the same span id")
                node.key += f"-{node.span.fingerprint:x}"
            if node.facts.dropped:
                lost = f"{node.facts.dropped} attributes, events or links"
                self.find("dropped_attributes", node.span.span_id, f"The sender dropped {lost} of {node.name}")
        for node in self.timeline:
            parent_id = node.span.parent_id
            parent = by_id.get(parent_id)
            if same_id and parent_id in same_id:
                around = (other for other in same_id[parent_id][:100] if other.start <= node.start <= other.end)
                parent = next((other for other in around if other is not node), parent)
            if parent:
                node.parent = parent
                parent.children.append(node)
            elif not parent_id or node.facts.remote_parent:
                self.roots.append(node)
            else:
                self._orphan(node, f"The parent of {node.name}, {parent_id}, has not arrived")
        self._demote_downstream()
        for top in self.roots + self.orphans:
            self._descend(top)
        if len(self.nodes) < len(self.timeline):
            self._break_cycles()

    def _demote_downstream(self) -> None:
        """They come after the other orphans, the first of which gives a run with no root its name and app."""
        remote = [root for root in self.roots if root.span.parent_id]
        if not remote:
            return
        orphans, spans = [node.span for node in self.orphans], (node.span for node in self.timeline)
        if len(remote) < len(self.roots) or is_downstream(remote[0].span, orphans, spans):
            self.roots = [root for root in self.roots if not root.span.parent_id]
            for node in remote:
                self._orphan(node, f"The parent of {node.name}, {node.span.parent_id}, has not arrived")

    def _orphan(self, node: Node, message: str) -> None:
        self.orphans.append(node)
        node.depth = 1
        self.find("orphan_span", node.span.span_id, message)

    def _descend(self, top: Node) -> None:
        stack = [top]
        while stack:
            node = stack.pop()
            self.nodes.append(node)
            if node.children:
                for child in node.children:
                    child.depth = node.depth + 1
                stack += reversed(node.children)

    def _break_cycles(self) -> None:
        reached = set(self.nodes)
        for node in self.timeline:
            if node in reached:
                continue
            walked = set()
            while node not in walked and node.parent:
                walked.add(node)
                node = node.parent
            if node.parent:
                node.parent.children.remove(node)
            node.parent, before = None, len(self.nodes)
            self._orphan(node, f"{node.name} is its own ancestor")
            self._descend(node)
            reached.update(self.nodes[before:])


def fill_prompt(facts: Facts, other: Facts) -> None:
    """Another record of the same call may hold the parts of its prompt that this one lacks."""
    facts.prompt_version = facts.prompt_version or other.prompt_version
    facts.system_hash = facts.system_hash or other.system_hash
    facts.tools_hash = facts.tools_hash or other.tools_hash
    facts.prompt_characters = facts.prompt_characters or other.prompt_characters


def _with_notes(span: Span, notes: list[Span]) -> Span:
    """Log records fill in what the span itself doesn't say."""
    own, facts = span.facts, copy(span.facts)
    stated_ids = {event.id for event in own.stated}
    said = {(event.debug_type, event.data) for event in own.stated}
    calls, stated = list(own.calls), list(own.stated)
    for note in (each.facts for each in notes):
        for event in note.stated:
            if event.id not in stated_ids if event.id else (event.debug_type, event.data) not in said:
                stated_ids.add(event.id)
                stated.append(event)
        fill_prompt(facts, note)
        if note.kind == own.kind:
            facts.input = own.input or note.input or facts.input
            facts.output = own.output or note.output or facts.output
            facts.error_result = facts.error_result or note.error_result
            facts.usage, facts.model = facts.usage or note.usage, facts.model or note.model
            facts.cut_off_by = facts.cut_off_by or note.cut_off_by
            calls += note.calls if not own.calls else ()
            if facts.outcome != FAILED:
                facts.outcome = facts.outcome or note.outcome
    facts.calls, facts.stated = tuple(calls), tuple(stated)
    return Span(span.span_id, span.parent_id, span.name, span.start, span.end, span.fingerprint, facts)
