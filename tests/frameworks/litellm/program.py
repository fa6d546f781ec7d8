"""LiteLLM's own callback, under a loop written by hand.

By default it describes each call on the caller's span. Variants: request-span, v2.
"""

import asyncio
import json
import os

from rig import MODEL, Rig, call, fail, say

rig = Rig()
if rig.variant:
    os.environ[{"request-span": "USE_OTEL_LITELLM_REQUEST_SPAN", "v2": "LITELLM_OTEL_V2"}[rig.variant]] = "true"
if rig.variant == "v2":
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    os.environ["OTEL_BSP_SCHEDULE_DELAY"] = "50"  # It exports through a provider of its own.
tracer = rig.provider("laundry").get_tracer("app")

import litellm  # noqa: E402

litellm.telemetry = False
litellm.callbacks = ["otel"]
TOOLS = [{"type": "function", "function": {"name": "find_ticket", "parameters": {"type": "object"}}}]


async def ask(messages, how):
    request = {"model": f"openai/{MODEL}", "messages": list(messages), "tools": TOOLS, "max_retries": 0}
    try:
        if how == "blocking":
            return litellm.completion(**request)
        if how == "streamed":
            stream = await litellm.acompletion(**request, stream=True, stream_options={"include_usage": True})
            return litellm.stream_chunk_builder([chunk async for chunk in stream])
        return await litellm.acompletion(**request)
    finally:
        await asyncio.sleep(0.3)  # The callback runs in the background.


async def converse(how):
    messages = [{"role": "system", "content": "You are Clerk."}, {"role": "user", "content": "Is my coat ready?"}]
    while (reply := (await ask(messages, how)).choices[0].message).tool_calls:
        messages.append(reply.model_dump())
        for asked in reply.tool_calls:
            result = f"On rail {json.loads(asked.function.arguments)['number']}"
            messages.append({"role": "tool", "tool_call_id": asked.id, "content": result})


async def record(name, turns, how="awaited", **facts):
    steps = [step for turn in turns for step in (turn if isinstance(turn, list) else [turn])]
    tool_calls = [{"tool": step.tool, "agent": None, "ok": True} for step in steps if step.tool]
    with (
        rig.scenario(name, {"Clerk": turns}, agents=[], tool_calls=tool_calls, session_id="visit-4", **facts),
        tracer.start_as_current_span("serve customer", attributes={"session.id": "visit-4"}),
    ):
        await converse(how)


async def main():
    first, second = call("find_ticket", number=4), call("find_ticket", number=9)
    await record("one_call", [say()])
    await record("single", [first, second, say()])
    if rig.variant != "v2":  # It exports nothing for a blocking call inside an event loop.
        await record("blocking", [first, say()], "blocking")
    await record("two_tools_at_once", [[first, second], say()])
    # A stream's counts are only on the caller's span, where the last call's replace the others.
    lost = [] if rig.variant else ["input_tokens", "output_tokens"]
    await record("streaming", [first, say()], "streamed", not_in_trace=lost)
    await record("failed", [first, fail()], status="error", raises=litellm.BadRequestError)
    stated = {"input_tokens": 0, "output_tokens": 0} if rig.variant == "v2" else {}
    await record("failed_at_once", [fail()], status="error", raises=litellm.BadRequestError, **stated)


asyncio.run(main())
rig.save()
