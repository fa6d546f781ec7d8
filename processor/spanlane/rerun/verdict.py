"""What one rerun among many shows about a problem. Nothing counts as fixed without a whole trace that lacks it."""

import re
from dataclasses import dataclass

from spanlane.normalize.messages import Json
from spanlane.rerun.fork import Fork
from spanlane.rerun.program import Result

MEANINGS = {
    "fixed": "ran to the end without the problem",
    "same": "reproduced, with no problem to look for",
    "still": "still with the problem",
    "diverged": "took another path",
    "failed": "failed",
    "unchecked": "could not be checked",
    "skipped": "could not be rerun",
}
GOOD = ("fixed", "same")
_UNFINISHED = ("running", "incomplete")
_IN_THE_CODE = ("error", "tool_error", "unknown_tool", "invalid_arguments")
"""A problem of these kinds can be fixed while every request and reply stays the same."""
_IN_TOKEN_COUNTS = ("context_growth", "cache_break")


@dataclass
class Verdict:
    kind: str
    reason: str = ""


def judge(run: Json, filter_: str, result: Result, fork: Fork | None, tools: str, sent: list[Json]) -> Verdict:
    """`run` is the original, and `sent` are the runs that its rerun exported."""
    problems = _sought(filter_, run)
    found = [each for rerun in sent for each in rerun["occurrences"]]
    new = [each for each in found if each["id"] not in run["problems"]]
    for problem in problems:
        if any(each["id"] == problem["id"] for each in found):
            return Verdict("still", problem["title"])
    went_live = fork is not None and fork.calls > 0
    if stopped := _stopped(result, fork, went_live):
        return stopped
    if not problems:
        divergence = result.outcome.divergence
        return Verdict("diverged", divergence.reason) if divergence else Verdict("same")
    for problem in problems:
        kind = problem["kind"]
        if again := [each for each in new if (each["kind"], each["place"]) == (kind, problem["place"])]:
            return Verdict("still", f"in other words: {again[0]['title']}")
        if not went_live and (kind not in _IN_THE_CODE or (kind, tools) == ("tool_error", "recorded")):
            return Verdict("still", f"as recorded: {problem['title']}")
        if went_live and result.outcome.matched and kind in _IN_TOKEN_COUNTS:
            return Verdict("unchecked", "the problem shows in token counts, which a fork's replayed calls lack")
    if not any(each["llm_calls"] for each in sent) or any(each["status"] in _UNFINISHED for each in sent):
        return Verdict("unchecked", "its trace is not whole" if sent else "no trace of it reached the server")
    if errors := [each["error"] or "its run ended in an error" for each in sent if each["status"] == "error"]:
        return Verdict("failed", errors[0])
    return Verdict("fixed", f"a new problem: {new[0]['title']}" if new else "")


def _sought(filter_: str, run: Json) -> list[Json]:
    """The occurrences of the problems that the filter names, or else of all that the run has."""
    named = tuple(re.findall(r'(?:^|\s)problem[:=]"?([0-9a-f]+)', filter_.lower()))
    return [each for each in run["occurrences"] if each["id"].startswith(named or "")]


def _stopped(result: Result, fork: Fork | None, went_live: bool) -> Verdict | None:
    """Why the rerun did not reach its end, if it didn't."""
    outcome = result.outcome
    if fork and (fork.refusal or fork.failures):
        return Verdict("failed", fork.summary())
    if not result.requests:
        return Verdict("failed", f"no request came, and the command exited with {result.exit_code}")
    # A program that crashes leaves calls unserved, and one that is refused a reply crashes. The first is the cause.
    if outcome.divergence and not went_live and (result.requests > outcome.matched or not result.exit_code):
        return Verdict("diverged", outcome.divergence.reason)
    if result.exit_code:
        return Verdict("failed", f"the command exited with {result.exit_code}")
    return None
