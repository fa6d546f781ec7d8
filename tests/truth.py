"""Compare a run with what the program that made it really did."""

import json
import lzma
from collections import Counter
from pathlib import Path

RECORDINGS = Path(__file__).parent / "recordings"
ENDS_THE_AGENT = {"final_answer"}


def requests_of(case):
    """Each exported request of a recording, as its signal and OTLP/JSON body."""
    for signal in ("traces", "logs"):
        path = case / f"{signal}.jsonl.xz"
        if path.exists():
            yield from ((signal, line) for line in lzma.decompress(path.read_bytes()).splitlines())


def truths_of(case):
    return json.loads((case / "truth.json").read_text(encoding="utf-8"))["runs"]


def mismatches(run, events, truth):
    def of(kind):
        return [(event["agent"], event["data"]) for event in events if event["debug_type"] == kind]

    starts = of("agent_start")
    pairs = {
        name: (run[name], truth[name])
        for name in ("status", "session_id", "llm_calls", "input_tokens", "output_tokens")
    }
    pairs |= {
        "agents": (
            (set(run["agents"]), Counter(agent for agent, _ in starts)),
            (set(truth["agents"]), Counter(truth.get("agent_starts", truth["agents"]))),
        ),
        "tool_calls": (
            Counter(
                (data["tool"], agent, data["success"])
                for agent, data in of("tool_result")
                if not data["called_agent"] and data["tool"] not in ENDS_THE_AGENT
            ),
            Counter((call["tool"], call["agent"], call["ok"]) for call in truth["tool_calls"]),
        ),
        "handoffs": ([[data["from_agent"], data["to_agent"]] for _, data in of("handoff")], truth["handoffs"]),
        "nested": (
            {(data["parent_agent"], agent) for agent, data in starts if data["parent_agent"]},
            set(map(tuple, truth["nested"])),
        ),
        "parallel": (
            {frozenset((agent, other)) for agent, data in starts for other in data["parallel_with"]},
            set(map(frozenset, truth["parallel"])),
        ),
    }
    return [
        f"{name} is {got}, should be {right}"
        for name, (got, right) in pairs.items()
        if name not in truth["not_in_trace"] and got != right
    ]
