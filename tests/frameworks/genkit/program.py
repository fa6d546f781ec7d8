"""Genkit for JavaScript, with a flow for each agent."""

from rig import Rig, call, delegate, fail, say

rig = Rig()
tide, moor = call("tide", boat="ketch"), call("moor", boat="ketch")


def run(name, script, **facts):
    with rig.scenario(name, script, **facts):
        rig.node("program.mjs", name)


run("single", {"master": [tide, [tide, moor], say()]})
run("streaming", {"master": [tide, say()]})
# A tool that throws ends the run.
run("tool_error", {"master": [call("moor", ok=False, boat="tanker")]}, status="error")
run("failed", {"master": [tide, fail()]}, status="error")
run("nested", {"master": [delegate("ask_pilot", "pilot", boat="ketch"), moor, say()], "pilot": [tide, say()]})
run("parallel", {"pilot": [tide, say()], "keeper": [moor, say()]}, parallel=[["pilot", "keeper"]])
rig.save()
