"""Gemini CLI, which sends log events and a trace for each call, with content and without."""

import json

from coding_agent import ANSWER, PACKAGES, QUESTION, CodingRig, run
from rig import call, fail, say

rig = CodingRig(
    prose=[
        r"\A\W*You are a non-interactive CLI agent.*",
        r"\A.{0,60}functionDeclarations.*",  # Where they are cut short, they are no longer JSON.
        r"<session_context>.*?(</session_context>|\Z)",
        r"Reads and returns the content.*",
        r"Gemini CLI is an open-source.*",
    ]
)
SETTINGS = {
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
ENVIRONMENT = {
    "GEMINI_API_KEY": "mock",
    "GOOGLE_GEMINI_BASE_URL": rig.url,
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "GEMINI_TELEMETRY_ENABLED": "true",
    "GEMINI_TELEMETRY_OTLP_ENDPOINT": rig.url,
    "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
}
read, miss = call("read_file", file_path="notes.txt"), call("read_file", ok=False, file_path="gone.txt")


def gemini(home, **more):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(SETTINGS), encoding="utf-8")
    run(home, [PACKAGES / ".bin/gemini", "-m", "gemini-2.5-flash", "-p", QUESTION], ENVIRONMENT | more)


with rig.session("tool_error", {"gemini-cli": [miss, [read, miss], say(ANSWER)]}) as home:
    gemini(home)
with rig.session("tool_with_detailed_spans", {"gemini-cli": [read, say(ANSWER)]}) as home:
    gemini(home, GEMINI_TELEMETRY_TRACES_ENABLED="true")
with rig.session("failed", {"gemini-cli": [read, fail()]}, status="error", answers=[None]) as home:
    gemini(home)
with rig.session("private", {"gemini-cli": [miss, read, say(ANSWER)]}, questions=[None], answers=[None]) as home:
    gemini(home, GEMINI_TELEMETRY_LOG_PROMPTS="false")
rig.save()
