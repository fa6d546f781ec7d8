"""Claude Code with its logs exporter on: with content and without, and with its spans as well."""

from coding_agent import ANSWER, NEXT_ANSWER, NEXT_QUESTION, PACKAGES, QUESTION, CodingRig, run
from rig import call, delegate, fail, say

rig = CodingRig(prose=[r"Note: your current working directory.*"])
COMMAND = ["node", PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs", "--model", "claude-haiku-4-5", "-p"]
PRIVATE = {
    "ANTHROPIC_BASE_URL": rig.url,
    "ANTHROPIC_API_KEY": "mock",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_EXPORTER_OTLP_ENDPOINT": rig.url,
}
LOGS = PRIVATE | {"OTEL_LOG_USER_PROMPTS": "1", "OTEL_LOG_ASSISTANT_RESPONSES": "1", "OTEL_LOG_TOOL_DETAILS": "1"}
SPANS = LOGS | {"CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1", "OTEL_TRACES_EXPORTER": "otlp"}
read, miss = call("Read", file_path="notes.txt"), call("Read", ok=False, file_path="gone.txt")
task = {"description": "Look", "prompt": "You are general-purpose", "run_in_background": False}
ask = delegate("Agent", "general-purpose", subagent_type="general-purpose", **task)

for suffix, settings in (("", LOGS), ("_with_spans", SPANS)):
    with rig.session("tool_error" + suffix, {"claude-code": [miss, [read, miss], say(ANSWER)]}) as home:
        run(home, [*COMMAND, QUESTION], settings)
    script = {"claude-code": [ask, say(ANSWER)], "general-purpose": [read, say("Nine.")]}
    with rig.session("subagent" + suffix, script) as home:
        run(home, [*COMMAND, QUESTION], settings)
    with rig.session("failed" + suffix, {"claude-code": [read, fail(500)]}, status="error", answers=[None]) as home:
        run(home, [*COMMAND, QUESTION], settings | {"CLAUDE_CODE_MAX_RETRIES": "0"})

with rig.session("private", {"claude-code": [miss, read, say(ANSWER)]}, questions=[None], answers=[None]) as home:
    run(home, [*COMMAND, QUESTION], PRIVATE)
# Nobody is there to allow it.
with rig.session("refused", {"claude-code": [call("Bash", ok=False, command="touch new.txt"), say(ANSWER)]}) as home:
    run(home, [*COMMAND, QUESTION], LOGS)
both = {"questions": [QUESTION, NEXT_QUESTION], "answers": [ANSWER, NEXT_ANSWER], "agent_starts": ["claude-code"] * 2}
with rig.session("two_prompts", {"claude-code": [read, say(ANSWER), say(NEXT_ANSWER)]}, **both) as home:
    run(home, [*COMMAND, QUESTION], LOGS)
    run(home, [*COMMAND, "--continue", NEXT_QUESTION], LOGS)
rig.save()
