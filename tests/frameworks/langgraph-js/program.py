"""LangGraph.js with LangChain's createAgent. Variant: openinference."""

from rig import Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(prose=[r"Please fix your mistakes\."])
find, book = call("find_seats", row="C"), call("book", row="C")


def run(name, script, **facts):
    with rig.scenario(name, script, session_id="show-7", **facts):
        rig.node("program.mjs", name)


run("single", {"clerk": [find, [find, book], say()]})
run("streaming", {"clerk": [find, say()]})
run("tool_error", {"clerk": [call("book", ok=False, row="Z"), book, say()]})
run("failed", {"clerk": [find, fail()]}, status="error")
run("nested", {"clerk": [delegate("ask_usher", "usher", row="C"), book, say()], "usher": [find, say()]})
run("parallel", {"usher": [find, say()], "cashier": [book, say()]}, parallel=[["usher", "cashier"]])
run("handoff", {"clerk": [find, hand("transfer_to_cashier", "cashier", row="C")], "cashier": [book, say()]})
run("paused", {"clerk": [find, uncounted("refund", row="C")]}, status="paused")
rig.save()
