"""What `spanlane rerun` says before and after the program. Standard output is the program's, or holds the JSON."""

import json
from collections.abc import Iterator
from typing import Any

from rich.text import Text

from spanlane.analysis.recording import Recording
from spanlane.cli import units
from spanlane.cli.terminal import block, err, line, note, print_json, safe
from spanlane.client.connection import Client
from spanlane.client.errors import ClientError
from spanlane.rerun import marks, variables
from spanlane.rerun.fork import Fork
from spanlane.rerun.matching import Outcome
from spanlane.rerun.program import Result
from spanlane.rerun.tools import run_for_real

_TRACE_WAIT_SECONDS = 2
_WIDTH = 200
_NO_REQUEST = (
    "If the program started well, check that its client takes its address from OPENAI_BASE_URL or "
    "ANTHROPIC_BASE_URL. An address in the code, or a .env file that overrides these, leads to the real model."
)


def print_start(recording: Recording, tools: str | None, fork: Fork | None) -> None:
    sentences = [f"Rerunning {recording.run_id}, which has {units.counted(len(recording.calls), 'model call')}."]
    if tools == "live":
        sentences.append("Tools will run for real.")
    elif names := run_for_real(recording):
        sentences.append(f"These tools hand off or start an agent, so they will run: {line(', '.join(names)).plain}.")
    if tools != "live" and (direct := sorted({tool.name for tool in recording.direct_tools if not tool.runs_agent})):
        sentences.append(
            f"The program calls {line(', '.join(direct)).plain} with no model asking. "
            "Only function tools of the SDK or LangChain can be kept from running that way."
        )
    if fork:
        sentences.append(f"Live calls go to {' or '.join(fork.addresses)}.")
    if recording.input is None:
        sentences.append(f"Its input was not recorded, so {variables.INPUT} is not set.")
    elif not variables.fits(recording.input):
        sentences.append(f"Its input can't be held in a variable, so read the file named in {variables.INPUT_FILE}.")
    note(" ".join(sentences))


def report(
    recording: Recording, result: Result, fork: Fork | None, client: Client | None, as_json: bool, one_line: bool
) -> None:
    err.print()
    for text in _verdict(recording, result, fork):
        err.print(text, soft_wrap=True)
    if result.requests:
        if not (fork and fork.calls):
            _print_served(recording, result.outcome)
        if client:
            _compare(client, recording.run_id, result.rerun_id)
    if as_json:
        outcome, divergence = result.outcome, result.outcome.divergence
        document = {
            "matched": outcome.matched,
            "recorded": outcome.recorded,
            "divergence": divergence and {"span_id": divergence.span_id, "reason": divergence.reason},
        }
        if one_line:
            print(safe(json.dumps(document)))
        else:
            print_json(document)


def _verdict(recording: Recording, result: Result, fork: Fork | None) -> Iterator[Text]:
    outcome = result.outcome
    matched = f"{outcome.matched:,} of {units.counted(outcome.recorded, 'model call')} matched."
    if divergence := outcome.divergence:
        place = f" at step {divergence.span_id}" if divergence.span_id else ""
        agent = f" of {line(divergence.agent, width=60).plain}" if divergence.agent else ""
        yield Text.assemble(block(f"Diverged{place}{agent}.", "bold yellow"), f" {matched}")
        yield line(divergence.reason)
    else:
        yield Text.assemble(("No divergence.", "bold green"), f" {matched}")
    if not result.requests and not result.refused:
        yield Text(_NO_REQUEST, "yellow")
    for reason in dict.fromkeys(result.refused):
        yield line(f"The stand-in refused a request: {reason}", "yellow")
    if code := result.exit_code:
        ending = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        also = " The recorded run failed too." if recording.status == "error" else ""
        yield Text(f"The program {ending}.{also}", "red")
    if fork:
        yield line(fork.summary())
    for remark in outcome.notes:
        yield line(remark, "dim")


def _print_served(recording: Recording, outcome: Outcome) -> None:
    """Compare what the stand-in served with the recording, which needs no trace of the rerun."""
    if recording.tools:
        _print_pair(
            "Tools", *(", ".join(tool.name for tool in side) for side in (recording.tools, outcome.tools_called))
        )


def _print_pair(label: str, before: str, after: str) -> None:
    rows = [(label, "both", before)] if before == after else [(label, "run", before), ("", "rerun", after)]
    for name, side, value in rows:
        err.print(Text.assemble(f"{name:8}", (f"{side:7}", "dim"), line(value or "-", width=_WIDTH)), soft_wrap=True)


def _compare(client: Client, run_id: str, rerun_id: str) -> None:
    """Compare the run with the rerun's own trace. The verdict stands if that can't be had."""
    try:
        found = marks.find(client, rerun_id, _TRACE_WAIT_SECONDS)
        if not found:
            note(f"The program sent no trace to {client.address}, so there is no more to compare.")
            return
        compared = client.get(f"/api/runs/{run_id}/compare/{found[0]}", different=True, limit=1)
    except ClientError as error:
        note(f"The traces were not compared: {error}")
        return
    _print_pair("Trace", _totals(compared["a"]), _totals(compared["b"]))
    if any(answers := [compared[side]["output_summary"] or "" for side in "ab"]):
        _print_pair("Answer", *answers)
    if len(found) > 1:
        note(f"The program sent {len(found):,} runs, and this is the first. For all: spanlane runs rerun:{rerun_id}")
    if lead := compared["lead"]:
        err.print(line(f"The traces first differ here: {compared[lead]['reason']}"), soft_wrap=True)
    note(f"Step by step: spanlane compare {run_id} {found[0]}")


def _totals(run: dict[str, Any]) -> str:
    calls = units.counted(run["llm_calls"], "model call"), units.counted(run["tool_calls"], "tool call")
    return " · ".join([run["status"], *calls, f"cost {units.total_cost(run)}"])
