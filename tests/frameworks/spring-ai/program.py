"""Spring AI's chat client, wired to Micrometer as Spring Boot wires it. A client has no name, so no agent is known."""

import subprocess
from pathlib import Path

from rig import Rig, call, fail, say

JAVA = ["java", "-XX:TieredStopAtLevel=1", "-cp", "jars/*", Path(__file__).with_name("Program.java")]

rig = Rig()
inspect, replace = call("inspect", arg0="chain"), call("replace", arg0="chain")


def run(name, turns, **facts):
    steps = [step for turn in turns for step in (turn if isinstance(turn, list) else [turn])]
    tools = [{"tool": step.tool, "agent": None, "ok": step.ok} for step in steps if step.tool]
    with rig.scenario(name, {"mechanic": turns}, session_id="repair-7", agents=[], tool_calls=tools, **facts):
        subprocess.run([*JAVA, name], check=True, timeout=120)


run("no_tools", [say()])
run("single", [inspect, [inspect, replace], say()])
run("direct", [call("quote", arg0="chain")])
# A tool's exception becomes its result before the span sees it.
run("tool_error", [call("replace", ok=False, arg0="frame"), replace, say()], not_in_trace=["tool_calls"])
run("failed", [inspect, fail()], status="error")
rig.save()
