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
    "unchecked": "not checked, for want of a whole trace",
    "skipped": "could not be rerun",
}
GOOD = ("fixed", "same")
_UNFINISHED = ("running", "incomplete")


@dataclass
class Verdict:
    kind: str
    reason: str = ""


def sought(filter_: str, run: Json) -> list[Json]:
    """The occurrences of the problems that the filter names, or else of all that the run has."""
    named = tuple(re.findall(r'(?:^|\s)problem[:=]"?([0-9a-f]+)', filter_.lower()))
    return [each for each in run["occurrences"] if each["id"].startswith(named or "")]


def judge(problems: list[Json], result: Result, fork: Fork | None, tools: str | None, sent: list[Json]) -> Verdict:
    """`problems` are the occurrences in the original, and `sent` are the runs that the rerun exported."""
    divergence = result.outcome.divergence
    went_live = fork is not None and fork.calls > 0
    found = {problem for run in sent for problem in run["problems"]}
    if again := [each for each in problems if each["id"] in found]:
        return Verdict("still", again[0]["title"])
    if fork and (fork.refusal or fork.failures):
        return Verdict("failed", fork.summary())
    if not result.requests:
        return Verdict("failed", f"no request came, and the command exited with {result.exit_code}")
    if divergence and not went_live and (result.requests > result.outcome.matched or not result.exit_code):
        return Verdict("diverged", divergence.reason)
    if result.exit_code:
        return Verdict("failed", f"the command exited with {result.exit_code}")
    if not problems:
        return Verdict("diverged", divergence.reason if divergence else "") if went_live else Verdict("same")
    if tools == "recorded" and not went_live and (own := [each for each in problems if each["kind"] == "tool_error"]):
        return Verdict("still", f"{own[0]['title']} (as recorded: only --tools live tries a tool's fix)")
    if not any(run["llm_calls"] for run in sent) or any(run["status"] in _UNFINISHED for run in sent):
        return Verdict("unchecked", "its trace is not whole" if sent else "no trace of it reached the server")
    if errors := [run["error"] or "its run ended in an error" for run in sent if run["status"] == "error"]:
        return Verdict("failed", errors[0])
    return Verdict("fixed")
