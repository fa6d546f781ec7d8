"""`spanlane rerun --filter`: rerun each run that a filter picks, and report what became of their problem."""

import sys
import tempfile
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import typer

from spanlane.cli import units
from spanlane.cli.rerun_input import Tools, choose_tools
from spanlane.cli.rerun_report import print_start
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import CommandError, complain, line, note, print_json
from spanlane.client.connection import Client, Refused
from spanlane.normalize.messages import Json
from spanlane.rerun import marks, providers, saved
from spanlane.rerun.fork import Fork
from spanlane.rerun.program import Options, Result, run_once
from spanlane.rerun.tools import run_for_real
from spanlane.rerun.verdict import GOOD, MEANINGS, Verdict, judge

_TRACE_WAIT_SECONDS = 5
_STYLES = {"fixed": "green", "same": "green", "still": "bold red", "failed": "red", "diverged": "yellow"}


@dataclass
class _Rerun:
    run: Json
    skipped: str = ""
    result: Result | None = None
    fork: Fork | None = None
    output: Path | None = None
    sent: Future[list[Json]] | None = None


def rerun_many(
    filter_: str, limit: int, command: list[str], tools: Tools | None, live: bool, yes: bool, as_json: bool
) -> None:
    addresses = [provider.address for provider in providers.configured().values()] if live else []
    client = Client()
    runs = list(islice(client.items("/api/runs", "runs", page_size=min(limit, 1000), filter=filter_), limit))
    if not runs:
        raise CommandError("no run matches the filter.")
    names = [name for run in runs for name in run["tools"]]
    tools = choose_tools(names, tools) if names or live else tools or "recorded"
    if live or tools == "live":
        _confirm(_stakes(runs, addresses, sorted(set(names)) if tools == "live" else None), yes)

    folder = Path(tempfile.mkdtemp(prefix="spanlane-rerun-"))
    note(f"Rerunning {units.counted(len(runs), 'run')}. The command's output goes to {folder}")
    reruns: list[_Rerun] = []
    with ThreadPoolExecutor(4) as waiting:  # One rerun's trace is awaited while the next one runs.
        try:
            for run in runs:
                reruns.append(each := _rerun(client, run, command, tools, live, folder))
                if each.result:
                    each.sent = waiting.submit(_sent, client, each.result.rerun_id)
                note(f"[{len(reruns)}/{len(runs)}] {run['id'][:8]} {_progress(each)}")
        except KeyboardInterrupt:
            note(f"Stopped after {len(reruns)} of {len(runs)}.")
    rows = [_row(each, filter_, tools) for each in reruns]
    counts = Counter(row["verdict"] for row in rows)
    if as_json:
        print_json({"counts": {kind: counts[kind] for kind in MEANINGS}, "runs": rows})
    else:
        _report(rows, counts, live)
    tried = counts.keys() - {"skipped"}
    raise typer.Exit(0 if tried and tried <= set(GOOD) and len(reruns) == len(runs) else 1)


def _stakes(runs: list[Json], addresses: list[str], tools: list[str] | None) -> str:
    sentences = [f"This reruns {units.counted(len(runs), 'run')}."]
    if addresses:
        calls = units.counted(sum(run["llm_calls"] for run in runs), "model call")
        prices = [run["cost_usd"] for run in runs if run["cost_usd"] is not None]
        total = {"cost_usd": sum(prices), "unpriced_calls": sum(run["unpriced_calls"] for run in runs)}
        cost = f"which cost {units.total_cost(total, explained=True)}" if prices else "whose cost is not known"
        sentences.append(
            f"Requests that differ go to {' or '.join(addresses)}. These runs made {calls}, {cost}. "
            "Expect about as much if all go live, and more if the new paths are longer."
        )
    if tools is not None:
        calls = units.counted(sum(run["tool_calls"] for run in runs), "call")
        which = f"{calls} of {', '.join(tools)}" if tools else "none were recorded"
        sentences.append(f"Tools run for real, with arguments from production: {which}.")
    return "\n".join(sentences)


def _confirm(stakes: str, yes: bool) -> None:
    note(stakes)
    if yes:
        return
    if not sys.stdin.isatty():
        complain("there is no terminal to confirm on. Add --yes to go ahead without being asked.")
        raise typer.Exit(2)
    typer.confirm("Go ahead?", abort=True, err=True)


def _rerun(client: Client, run: Json, command: list[str], tools: Tools, live: bool, folder: Path) -> _Rerun:
    try:
        recording = saved.fetch(client, run["id"])
    except Refused as error:  # It may have been erased or have expired since it was listed.
        return _Rerun(run, skipped=str(error))
    if recording.lacks:
        return _Rerun(run, skipped=" ".join(recording.lacks))
    fork = Fork(recording, tools=tools) if live else None
    if tools != "live" and (run_for_real(recording) or recording.direct_tools):
        print_start(recording, tools, fork)  # It names the tools that run even so.
    path = folder / f"{run['id']}.log"
    with path.open("wb") as output:
        result = run_once(recording, command, Options(tools=tools, fork=fork, output=output, interactive=False))
    return _Rerun(run, result=result, fork=fork, output=path)


def _sent(client: Client, rerun_id: str) -> list[Json]:
    return [client.get(f"/api/runs/{run_id}") for run_id in marks.find(client, rerun_id, _TRACE_WAIT_SECONDS)]


def _progress(each: _Rerun) -> str:
    if each.result is None:
        return MEANINGS["skipped"]
    outcome = each.result.outcome
    live = f", {each.fork.calls} live" if each.fork else ""
    return f"matched {outcome.matched} of {outcome.recorded} calls{live}, exit code {each.result.exit_code}"


def _row(each: _Rerun, filter_: str, tools: str) -> Json:
    sent = each.sent.result() if each.sent else []
    if each.result:
        verdict = judge(each.run, filter_, each.result, each.fork, tools, sent)
    else:
        verdict = Verdict("skipped", each.skipped)
    return {
        "run_id": each.run["id"],
        "verdict": verdict.kind,
        "reason": verdict.reason or None,
        "rerun_ids": [run["id"] for run in sent],
        "exit_code": each.result.exit_code if each.result else None,
        "live_calls": each.fork.calls if each.fork else 0,
        "cost_usd": sum(prices) if (prices := [r["cost_usd"] for r in sent if r["cost_usd"] is not None]) else None,
        "output": str(each.output) if each.output else None,
    }


def _report(rows: list[Json], counts: Counter[str], live: bool) -> None:
    size = units.id_length(each for row in rows for each in (row["run_id"], *row["rerun_ids"]))
    print_table(
        [
            Column("RUN", [line(row["run_id"][:size]) for row in rows]),
            Column("RERUN", [line(row["rerun_ids"][0][:size] if row["rerun_ids"] else "-") for row in rows]),
            Column("VERDICT", [line(row["verdict"], _STYLES.get(row["verdict"], "")) for row in rows]),
            Column("WHY", [line(row["reason"] or "") for row in rows], crop_to=20),
        ]
    )
    print(f"\nOf {units.counted(len(rows), 'run')}:")
    for kind, meaning in MEANINGS.items():
        if counts[kind]:
            print(f"{counts[kind]:>5} {meaning}")
    if live:
        prices = [row["cost_usd"] for row in rows if row["cost_usd"] is not None]
        cost = f", for {units.cost(sum(prices))} by their traces" if prices else ""
        print(f"{units.counted(sum(row['live_calls'] for row in rows), 'model call')} went live{cost}.")
    elif counts["diverged"]:
        note("A run on another path stops there, which proves no fix. Add --live to follow it to its end.")
    if any(row["verdict"] == "unchecked" and not row["rerun_ids"] for row in rows):
        note("A problem is looked for in the rerun's trace, so the program must export one, as it does in production.")
