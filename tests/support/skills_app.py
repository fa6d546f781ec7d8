"""An app that accepts tests of its skills, until its standard input closes: skills_app.py APP ENVIRONMENT [TOOL...]."""

import asyncio
import sys
import threading

import spanlane_sdk as sdk

sdk.init(sys.argv[1], environment=sys.argv[2])


@sdk.skill("repeat@1.0.0")
def repeat(text, times):
    if text == "hang":
        threading.Event().wait()
    if text == "leak":
        return {"text": "sk-" + "a1B2c3D4" * 4}
    with sdk.step("join"):
        return {"text": 7 if text == "lie" else text * min(max(times, 0), 3)}


@sdk.skill("on_loop@1.0.0")
async def on_loop():
    return asyncio.get_running_loop() is loop


async def main():
    global loop
    loop = asyncio.get_running_loop()
    sdk.accept_tests(model=str.upper, tools=sys.argv[3:] or ["glossary"], services=lambda name: name == "search")
    while await asyncio.to_thread(sys.stdin.readline):
        sdk.skill("late@1.0.0")(lambda: None)


asyncio.run(main())
