"""Codex with its logs exporter on: with content and without, and with its spans as well."""

from coding_agent import ANSWER, NEXT_ANSWER, NEXT_QUESTION, PACKAGES, QUESTION, CodingRig, run
from rig import MODEL, call, fail, say

rig = CodingRig()
CONFIG = f"""
model = "{MODEL}"
model_provider = "rig"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
model_providers.rig = {{ name = "rig", base_url = "{rig.url}/v1", env_key = "OPENAI_API_KEY" }}

[otel]
metrics_exporter = "none"
exporter.otlp-http = {{ endpoint = "{rig.url}/v1/logs", protocol = "binary" }}
"""
CONTENT = "log_user_prompt = true\nlog_agent_responses = true\n"
SPANS = f'trace_exporter.otlp-http = {{ endpoint = "{rig.url}/v1/traces", protocol = "binary" }}\n'
read, miss = call("exec_command", cmd="cat notes.txt"), call("view_image", ok=False, path="gone.png")


def codex(home, more, *words):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(CONFIG + more, encoding="utf-8")
    # When it fails, it exits without sending the events that are waiting.
    settings = {"OPENAI_API_KEY": "mock", "OTEL_BLRP_SCHEDULE_DELAY": "1"}
    run(home, [PACKAGES / ".bin/codex", "exec", "--skip-git-repo-check", *words], settings)


with rig.session("tool_error", {"codex": [miss, [read, miss], say(ANSWER)]}) as home:
    codex(home, CONTENT, QUESTION)
with rig.session("tool_with_spans", {"codex": [read, say(ANSWER)]}) as home:
    codex(home, CONTENT + SPANS, QUESTION)
with rig.session("retried", {"codex": [fail(500), say(ANSWER)]}) as home:
    codex(home, CONTENT, QUESTION)
with rig.session("failed", {"codex": [read, fail()]}, status="error", answers=[None]) as home:
    codex(home, CONTENT, QUESTION)
with rig.session("private", {"codex": [read, say(ANSWER)]}, questions=[None], answers=[None]) as home:
    codex(home, "", QUESTION)
# Its events don't say which prompt they are of, so the conversation is one run.
both = {"answers": [NEXT_ANSWER], "agent_starts": ["codex"] * 2}
with rig.session("two_prompts", {"codex": [read, say(ANSWER), say(NEXT_ANSWER)]}, **both) as home:
    codex(home, CONTENT, QUESTION)
    codex(home, CONTENT, "resume", "--last", NEXT_QUESTION)
rig.save()
