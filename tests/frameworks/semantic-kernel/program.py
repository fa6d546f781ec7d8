"""Semantic Kernel's agents and orchestrations, with its own diagnostics. Variant: private."""

import asyncio
import logging
import os

from rig import MODEL, Rig, call, delegate, fail, hand, say

rig = Rig(prose=[r"Complete the task with a summary.*?given\.", r"Transferred to .*?immediately\."])
switch = "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS"
os.environ[switch if rig.variant == "private" else f"{switch}_SENSITIVE"] = "true"
tracer = rig.provider("tailor").get_tracer("app")

from openai import AsyncOpenAI  # noqa: E402
from opentelemetry.instrumentation.logging.handler import LoggingHandler  # noqa: E402
from semantic_kernel import agents  # noqa: E402
from semantic_kernel.agents.runtime import InProcessRuntime  # noqa: E402
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion  # noqa: E402
from semantic_kernel.exceptions import ServiceResponseException  # noqa: E402
from semantic_kernel.functions import KernelPlugin, kernel_function  # noqa: E402

# Prompts and replies leave as Python log records.
messages = logging.getLogger("semantic_kernel.utils.telemetry")
messages.addHandler(LoggingHandler())
messages.setLevel(logging.INFO)
QUESTION = "Can you hem these by Friday?"


@kernel_function(description="Look for cloth.")
def find_cloth(colour: str) -> str:
    if colour == "gold":
        raise ValueError("none in stock")
    return f"Two rolls of {colour}"


def agent(name, *helpers):
    service = OpenAIChatCompletion(ai_model_id=MODEL, async_client=AsyncOpenAI(max_retries=0))
    plugins = [KernelPlugin(name="shop", functions=[find_cloth]), *helpers]
    return agents.ChatCompletionAgent(
        service=service, name=name, description=name, instructions=f"You are {name}.", plugins=plugins
    )


async def orchestrate(team):
    with tracer.start_as_current_span("take order"):
        runtime = InProcessRuntime()
        runtime.start()
        await (await team.invoke(task=QUESTION, runtime=runtime)).get(30)
        await runtime.stop_when_idle()


async def main():
    find, tailor, cutter = call("shop-find_cloth", colour="grey"), agent("Tailor"), agent("Cutter")
    with rig.scenario("single", {"Tailor": [find, say()]}):
        await tailor.get_response(QUESTION)
    with rig.scenario("tool_error", {"Tailor": [[call("shop-find_cloth", ok=False, colour="gold"), find], say()]}):
        await tailor.get_response(QUESTION)
    with rig.scenario("failed", {"Tailor": [find, fail()]}, status="error", raises=ServiceResponseException):
        await tailor.get_response(QUESTION)
    with rig.scenario("streaming", {"Tailor": [find, say()]}):
        async for _ in tailor.invoke_stream(QUESTION):
            pass
    ask = delegate("Cutter-Cutter", "Cutter", messages="Any cloth?")
    with rig.scenario("agent_as_tool", {"Tailor": [ask, say()], "Cutter": [find, say("Plenty.")]}):
        await agent("Tailor", cutter).get_response(QUESTION)
    finish = call("Handoff-complete_task", task_summary="Done.")
    with rig.scenario("handoff", {"Tailor": [hand("Handoff-transfer_to_Cutter", "Cutter")], "Cutter": [find, finish]}):
        routes = agents.OrchestrationHandoffs().add(tailor, cutter, "Cuts cloth.")
        await orchestrate(agents.HandoffOrchestration([tailor, cutter], routes))
    both = {"Cutter": [find, say()], "Tailor": [say()]}
    with rig.scenario("sequence", both):
        await orchestrate(agents.SequentialOrchestration([cutter, tailor]))
    with rig.scenario("parallel", both, parallel=[list(both)]):
        await orchestrate(agents.ConcurrentOrchestration([cutter, tailor]))


asyncio.run(main())
rig.save()
