"""All that spanlane makes of each recording, as text to read in a diff. `make snapshots` writes tests/snapshots.

A snapshot is not the truth: it shows what a change did. Ids are cut to six digits, times are milliseconds since the
run's start, and a long text is its beginning and a digest of the whole. Empty fields and the usual values are left out.
"""

import json
import re
import sys
import zlib
from pathlib import Path

from recorded import CASES, details_of, run_of
from spanlane.analysis.breakdown import breakdown
from spanlane.analysis.call_tree import TOP, CallTree
from spanlane.api.replies import encode
from truth import truths_of

SNAPSHOTS = Path(__file__).parents[1] / "snapshots"
USUAL = {
    "status": "ok",
    "success": True,
    "has_ai_step": True,
    "inferred": False,
    "error_inferred": False,
    "errors": 0,
    "unpriced_calls": 0,
    "cost_source": "estimated",
    "depth": 0,
}
RAW = ("attributes", "events", "links", "resource", "scope")
SHORT_NAMES = {
    "duration_ms": "ms",
    "time_ms": "ms",
    "critical_ms": "crit",
    "input_tokens": "in",
    "output_tokens": "out",
    "cached_input_tokens": "cached",
    "cost_usd": "usd",
    "slowest_span_id": "slowest",
    "agent_run": "turn",
    "input_messages": "asked",
    "output_messages": "replied",
    "input_summary": "input",
    "output_summary": "output",
    "result_summary": "result",
    "tool_calls_count": "tools",
}


def plain(value):
    return json.loads(encode(value))


def short(value, width=20):
    if isinstance(value, float):
        return f"{value:.6g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if re.fullmatch("[0-9a-f]{16}", text):
        return text[:6]
    shown = " ".join(text.split())
    if shown != text or len(text) > width + 5:
        shown = f"{shown[:width]}~{zlib.crc32(text.encode()) & 0xFFFF:04x}"
    return f"<{shown}>" if " " in shown else shown


def fields(record, *skipped, width=20):
    return " ".join(
        f"{SHORT_NAMES.get(name, name)}={short(value, width)}"
        for name, value in record.items()
        if name not in skipped and value not in (None, [], {}, "", USUAL.get(name))
    )


def step_lines(case, whole, critical):
    calls, details = CallTree.of(whole), plain(details_of(case, whole))
    stack = [(place, 1) for place in reversed(calls.children[TOP])]
    while stack:
        place, depth = stack.pop()
        stack += [(child, depth + 1) for child in reversed(calls.children.get(place, ()))]
        step = details[place] | {"critical_ms": critical.get(details[place]["span_id"])}
        for name in ("input_messages", "output_messages"):
            if messages := step[name]:
                roles = "".join(message["role"][:1] for message in messages)
                step[name] = f"{roles}~{zlib.crc32(json.dumps(messages).encode()) & 0xFFFF:04x}"
        rest = fields(step, "span_id", "parent_span_id", "kind", "name", "agent", "started_at", *RAW, width=14)
        yield f"{' ' * depth}{short(step['span_id'])} {step['kind']} {short(step['name'], 32)} {rest}"


def run_lines(case, truth):
    whole = run_of(case, truth["trace_id"])
    run, shares = plain(whole.run), plain(breakdown(whole))

    def at(instant):
        return f"@{(instant - whole.run.started_at) / 1e6:.1f}"

    yield f"## {truth['scenario']} {run['id'][:8]}"
    yield f"run {fields(run, 'id', 'findings', 'problems', 'occurrences', 'started_at', width=60)}"
    for finding in run["findings"]:
        yield f"finding {finding['kind']} {short(finding['span_id'])} {short(finding['message'], 100)}"
    for problem in run["occurrences"]:
        yield f"problem {problem['id']} {problem['kind']} {short(problem['span_id'])} {short(problem['title'], 100)}"
    for turn in whole.agent_runs:
        rest = fields(plain(turn), "index", "agent", "started_at")
        yield f"turn {turn.index} {turn.agent} {at(turn.started_at)} {rest}"
    yield from step_lines(case, whole, {step["span_id"]: step["critical_ms"] for step in shares["critical_path"]})
    for event in whole.events:
        data = fields(plain(event.data) | {"inferred": event.inferred}, width=14)
        yield f"{event.debug_type} {event.agent} {short(event.span_id)} {at(event.time)} {data}"
    for group in ("agents", "models", "tools"):
        for share in shares[group]:
            yield f"by-{group[:-1]} {share['name']} {fields(share, 'name')}"


def snapshot(case):
    return "".join(f"{line.rstrip()}\n" for truth in truths_of(case) for line in run_lines(case, truth))


def path_of(case):
    return SNAPSHOTS / f"{case.name}.txt"


if __name__ == "__main__":
    for case in CASES:
        if case.name in sys.argv[1:] or not sys.argv[1:]:
            path_of(case).write_text(snapshot(case), encoding="utf-8")
