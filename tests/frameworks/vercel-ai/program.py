"""Vercel's AI SDK, which has no handoffs. Variants: v4, v5, v6, v7, v7-legacy and v7-supplemental."""

from rig import Rig, call, delegate, fail, say, uncounted

rig = Rig(prose=[r"You MUST answer with .*?\."])
major = int(rig.variant[1])
# Version 7's default integration has nowhere to put a session.
session = None if rig.variant == "v7" else "visit-7"
soil, water, leak = call("test_soil", bed="roses"), call("water", bed="roses"), call("water", ok=False, bed="dry")
ask_botanist, ask_chemist = (delegate(f"ask_{name}", name, bed="roses") for name in ("botanist", "chemist"))


def run(name, script, **facts):
    with rig.scenario(name, script, session_id=session, **facts):
        rig.node("program.mjs", rig.variant, name)


for suffix in ("", "_streaming"):
    run("single" + suffix, {"gardener": [soil, [soil, water], say()]})
    run(
        "three_deep" + suffix,
        {"gardener": [ask_botanist, say()], "botanist": [ask_chemist, water, say()], "chemist": [soil, say()]},
    )
    run("failed" + suffix, {"gardener": [soil, fail()]}, status="error")
    # Before version 5, a tool that throws ends the run.
    if major == 4:
        run("tool_error" + suffix, {"gardener": [leak]}, status="error")
    else:
        run("tool_error" + suffix, {"gardener": [leak, water, say()]})
    run("subagent_dies" + suffix, {"gardener": [ask_botanist, water, say()], "botanist": [soil, fail()]})

pair = {"botanist": [water, say()], "chemist": [soil, say()]}
run("sequence", pair)
run("parallel", pair, parallel=[["botanist", "chemist"]])
run("parallel_subagents", {"gardener": [[ask_botanist, ask_chemist], say()]} | pair, parallel=[["botanist", "chemist"]])
run(
    "same_agent_twice",
    {"gardener": [ask_botanist, ask_botanist, say()], "botanist": [soil, say(), water, say()]},
    agent_starts=["gardener", "botanist", "botanist"],
)
# Version 7 has one span for all attempts.
run("retried", {"gardener": [fail(500), soil, say()]}, not_in_trace=["llm_calls"] * (major >= 7))
run("structured_output", {"gardener": [say('{"bed": "roses"}')]})
run("no_content_nested", {"gardener": [ask_botanist, say()], "botanist": [soil, say()]})
if major >= 6:
    # In the ai.* spans, a tool that awaits approval looks like one that the caller runs, or one past the step limit.
    unknown = ["status"] * (rig.variant in ("v6", "v7-legacy"))
    run("paused", {"gardener": [soil, uncounted("fell_tree", bed="oaks")]}, status="paused", not_in_trace=unknown)
rig.save()
