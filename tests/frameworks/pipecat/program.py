"""A Pipecat pipeline with its own tracing, which has text for input and no transport."""

import asyncio

from rig import MODEL, Rig, call, fail, say

rig = Rig()
rig.provider("taxi")

from pipecat.adapters.schemas.function_schema import FunctionSchema  # noqa: E402
from pipecat.adapters.schemas.tools_schema import ToolsSchema  # noqa: E402
from pipecat.frames.frames import LLMContextFrame  # noqa: E402
from pipecat.pipeline.pipeline import Pipeline  # noqa: E402
from pipecat.pipeline.runner import WorkerRunner  # noqa: E402
from pipecat.pipeline.worker import PipelineParams, PipelineWorker  # noqa: E402
from pipecat.processors.aggregators.llm_context import LLMContext  # noqa: E402
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator  # noqa: E402
from pipecat.services.openai.llm import OpenAILLMService  # noqa: E402

# Long enough for the scripted turns, as a pipeline doesn't end by itself.
CALL_SECONDS = 4


async def find_cab(params):
    await params.result_callback("Cab 7 is near")


async def converse(session):
    settings = OpenAILLMService.Settings(model=MODEL, system_instruction="You are dispatcher.")
    llm = OpenAILLMService(api_key="mock", base_url=f"{rig.url}/v1", settings=settings)
    llm.register_function("find_cab", find_cab)
    tools = ToolsSchema([FunctionSchema("find_cab", "Find a cab.", {"street": {"type": "string"}}, [])])
    context = LLMContext([{"role": "user", "content": "Can I get a cab?"}], tools)
    worker = PipelineWorker(
        Pipeline([llm, LLMAssistantAggregator(context)]),
        params=PipelineParams(enable_metrics=True, enable_usage_metrics=True),
        enable_tracing=True,
        conversation_id=session,
    )
    running = asyncio.create_task(WorkerRunner(handle_sigint=False).run(worker))
    await worker.queue_frame(LLMContextFrame(context))
    await asyncio.sleep(CALL_SECONDS)
    await worker.stop_when_done()
    await running


def record(name, turns, **facts):
    # No span stands for an agent or a tool. A tool call is known from the next request's messages.
    tools = [{"tool": turn.tool, "agent": None, "ok": True} for turn in turns if turn.tool]
    with rig.scenario(name, {"dispatcher": turns}, session_id=f"call-{name}", agents=[], tool_calls=tools, **facts):
        asyncio.run(converse(f"call-{name}"))


FIND = call("find_cab", street="Quay Street")
record("chat", [say()])
record("single", [FIND, say()])
record("failed", [FIND, fail()], status="error")
rig.save()
