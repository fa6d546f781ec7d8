"""Mastra with its own OpenTelemetry exporter. It needs Node 22 or later."""

from rig import Rig, call, delegate, fail, say

rig = Rig()
weigh, bake, burn = call("weigh", loaf="rye"), call("bake", loaf="rye"), call("bake", ok=False, loaf="burnt")


def run(name, script, **facts):
    with rig.scenario(name, script, session_id="order-7", **facts):
        rig.node("program.mjs", name)


run("single", {"baker": [weigh, [weigh, bake], say()]})
run("streaming", {"baker": [weigh, say()]})
run("tool_error", {"baker": [burn, bake, say()]})
run("failed", {"baker": [weigh, fail()]}, status="error")
run("nested", {"baker": [delegate("agent-miller", "miller", prompt="Rye?"), bake, say()], "miller": [weigh, say()]})
run("parallel", {"miller": [weigh, say()], "taster": [bake, say()]}, parallel=[["miller", "taster"]])
rig.save()
