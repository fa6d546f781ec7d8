"""The frameworks' real programs, against the stand-in and each of their recordings."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
from recorded import recording
from spanlane.rerun.matching import Divergence, Matcher
from truth import RECORDINGS

FRAMEWORKS = Path(__file__).parents[1] / "frameworks"
UNREPRODUCED = {
    # Each nested or later run is a trace of its own.
    "openai-agents+langsmith": [
        "three_deep",
        "sequence",
        "subagent_dies",
        "parallel_nested",
        "called_twice",
        "handoff_in_nested",
    ],
    # No streamed call is recorded, and only the last of a reply's tool calls.
    "openai-agents+openlit": ["streamed_relay", "parallel_nested"],
    # Only the first of a reply's tool calls is recorded, and none of a message that also has text.
    "langgraph+monocle": ["single", "parallel_subagents", "supervisor"],
    # No model call is recorded after one has raised.
    "pydantic-ai+mlflow": ["subagent_dies"],
    # No streamed call is recorded. The recording's older Pydantic AI has other words for a tool's error.
    "pydantic-ai+openlit": ["streamed_three_deep", "tool_error"],
}


@pytest.mark.parametrize("framework", ["openai-agents", "pydantic-ai", "langgraph"])
def test_a_program_reproduces_its_recordings_and_a_changed_one_does_not(framework, tmp_path):
    path = tmp_path / "report.json"
    command = [FRAMEWORKS / "offline", sys.executable, FRAMEWORKS / "reproduce.py", framework, path]
    subprocess.run(command, check=True, timeout=600)
    report = json.loads(path.read_text(encoding="utf-8"))
    assert len(report) > 80
    changes = 0
    for entry in report:
        name = entry["case"], entry["scenario"]
        if entry["scenario"] in UNREPRODUCED.get(entry["case"], ()):
            assert entry["verdict"] in ("refused", "diverged"), name
        elif entry["verdict"] == "refused":
            assert entry["scenario"].startswith("private"), (name, entry["why"])
        else:
            assert entry["verdict"] == "reproduced", (name, entry["why"])
            changes += check_changes(recording(RECORDINGS / entry["case"], entry["run_id"]), entry["requests"], name)
    assert changes > 3 * len(report)


def check_changes(recorded, requests, name):
    """Change each real request in each way. It must diverge at its own span, unless that was not recorded."""
    matcher = Matcher(recorded)
    calls = [matcher.match(body) for body in requests]
    checked = 0
    for n, call in enumerate(calls):
        parts = [(said["role"], part["type"]) for said in call.request or () for part in said["parts"]]
        if all(role == "system" for role, _ in parts):
            continue
        for change, is_recorded, words in (
            (change_prompt, ("system", "text") in parts, ["system prompt", "Be kind."]),
            (change_result, parts[-1][1] == "tool_call_response", ["result", "Sold out"]),
            (remove_tool, call.tool_names, ["no longer offered"]),
        ):
            if not is_recorded:
                continue
            matcher, body = Matcher(recorded), copy.deepcopy(requests[n])
            for earlier in requests[:n]:
                matcher.match(earlier)
            change(body, call)
            found = matcher.match(body)
            assert isinstance(found, Divergence), (name, n, change)
            assert found.span_id == call.span_id and all(each in found.reason for each in words), (name, n, found)
            checked += 1
    return checked


def change_prompt(body, _call):
    holder, key = (body, "instructions") if "input" in body else (body["messages"][0], "content")
    holder[key] += " Be kind."


def change_result(body, _call):
    holder, key = (body["input"][-1], "output") if "input" in body else (body["messages"][-1], "content")
    holder[key] = "Sold out"


def remove_tool(body, call):
    body["tools"] = [tool for tool in body["tools"] if tool.get("function", tool)["name"] != call.tool_names[0]]
