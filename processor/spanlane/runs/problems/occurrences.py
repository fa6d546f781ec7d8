"""The problems of one run: where each first shows in it, and under which id."""

from collections.abc import Iterator
from hashlib import sha256

from spanlane.common.finding_kinds import ABOUT_THE_AGENT
from spanlane.normalize.model import EMBEDDING, LLM, TOOL, Failure
from spanlane.normalize.values import clip
from spanlane.runs.events import ToolUse
from spanlane.runs.model import Occurrence, Run
from spanlane.runs.problems.key_line import key_line
from spanlane.runs.problems.masking import MASK, masked, wording
from spanlane.runs.tree import Node, Tree

MAX_PROBLEMS = 50
"""A run keeps this many of its failures' problems, and the one that ended it is always among them."""
ID_LENGTH = 12

_TITLE_LIMIT = 160
_NO_FAILURE = Failure(None, None, None)
_OF_AN_AGENT = {
    "handoff_loop": "{} hands off in a circle",
    "context_growth": "The prompt of {} keeps growing",
    "cache_break": "The prompt of {} changes in a way that spoils the cache",
    "truncated_reply": "A reply of {} hit its length limit",
    "filtered_reply": "A reply of {} was stopped by a filter",
}
"""The titles of findings that are problems of their own, whatever became of the step that they are on."""
_OF_A_CALL = {
    "tool_loop": "{} is called in a loop",
    "redundant_call": "{} is called again for the same result",
    "invalid_arguments": "{} is called with arguments that break its schema",
    "unknown_tool": "{} is asked for, but was not offered",
}
"""The titles of findings about a call. If the call failed, they belong to its problem instead.

The remaining kinds are only ever about a failure, which has its problem already.
"""


def add_problems(tree: Tree, run: Run, app: str, uses: list[ToolUse], origins: list[Node]) -> None:
    """The problems are those of `app`, which for a rerun is the app of its original."""
    if not (origins or run.findings or any(not use.ok for use in uses)):
        return
    found: dict[str, Occurrence] = {}
    for _, occurrence in sorted(_failures(app, uses, origins), key=lambda each: each[0]):
        found.setdefault(occurrence.id, occurrence)
    fatal = {finding.span_id for finding in run.findings if finding.kind == "failure_origin"}
    kept = sorted(found.values(), key=lambda each: each.span_id not in fatal)[:MAX_PROBLEMS]
    found = {each.id: each for each in kept}
    for occurrence in _findings(tree, run, app, uses):
        found.setdefault(occurrence.id, occurrence)
    run.problems, run.occurrences = list(found), list(found.values())


def move_to_app(run: Run, app: str) -> None:
    """Make this the run's app. Its problems become that app's too, unless it is a rerun."""
    before, run.app = run.app, app
    if app != before and not run.rerun_of:
        for each in run.occurrences:
            each.id = _id(app, each.kind, each.place, each.type, each.message)
        run.problems = [each.id for each in run.occurrences]


def _id(app: str, kind: str, place: str, error_type: str = "", message: str = "") -> str:
    """A finding's message is left out, so that rewording it changes no id."""
    words = "" if kind in ABOUT_THE_AGENT else wording(masked(message))
    return sha256("\x1f".join((app, kind, place, error_type, words)).encode()).hexdigest()[:ID_LENGTH]


def _failures(app: str, uses: list[ToolUse], origins: list[Node]) -> Iterator[tuple[tuple[int, int], Occurrence]]:
    """Each failure, after its position in time."""
    results = {use.node: use.result for use in uses if use.node.kind == TOOL}
    for node in origins:
        failure, facts = node.failure or _NO_FAILURE, node.facts
        cause = _cause(failure, results.get(node))
        if node.kind == TOOL:
            kind, place = "tool_error", facts.tool or masked(node.name)
        elif node.kind in (LLM, EMBEDDING):
            kind, place = "model_error", facts.requested_model or facts.model or masked(node.name)
        else:
            kind, place = "error", masked(node.name)
        yield (node.end, node.rank), _failure(app, kind, node, place, *cause)
    for use in uses:
        if not use.ok and use.node.kind != TOOL:
            cause = _cause(use.failure or _NO_FAILURE, use.result)
            yield (use.node.end, use.node.rank), _failure(app, "tool_error", use.node, use.tool, *cause)


def _cause(failure: Failure, result: str | None) -> tuple[str, str]:
    """The type and key line. Where the message says only that the step failed, its result or its stack may say why."""
    for text in (failure.message, result, failure.stack):
        if text and (cause := key_line(failure.type, text))[1]:
            return cause
    return key_line(failure.type, failure.message or "")


def _failure(app: str, kind: str, node: Node, place: str, error_type: str, line: str) -> Occurrence:
    shown = masked(line)
    reason = ": ".join(part for part in dict.fromkeys((error_type, shown)) if part.strip(MASK))
    title = clip(f"{place} failed: {reason}" if reason else f"{place} failed", _TITLE_LIMIT)
    problem_id = _id(app, kind, place, error_type, line)
    return Occurrence(problem_id, kind, node.span.span_id, place, error_type, title, line)


def _findings(tree: Tree, run: Run, app: str, uses: list[ToolUse]) -> Iterator[Occurrence]:
    findings = [finding for finding in run.findings if finding.kind in ABOUT_THE_AGENT]
    if not findings:
        return
    nodes = {node.span.span_id: node for node in tree.nodes}
    failed = {(use.node.span.span_id, use.tool) for use in uses if not use.ok}
    for finding in findings:
        kind, span_id = finding.kind, finding.span_id
        node, tool = nodes[span_id], tree.tool_in_finding.get((span_id, finding.message))
        if kind in _OF_AN_AGENT:
            place, title = node.owner.label if node.owner else "the app", _OF_AN_AGENT[kind]
        elif kind in _OF_A_CALL and tool and (span_id, tool) not in failed:
            place, title = tool, _OF_A_CALL[kind]
        else:
            continue
        title = clip(title.format(place), _TITLE_LIMIT)
        yield Occurrence(_id(app, kind, place), kind, span_id, place, "", title, finding.message)
