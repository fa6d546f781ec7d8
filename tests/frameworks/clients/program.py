"""An agent loop on a provider's own client, with the app's own spans for its agent and tools.

A variant names the client and its instrumentation: anthropic (the SDK's own spans), anthropic-openinference,
anthropic-traceloop, gemini-otel, gemini-openinference, bedrock-otel, bedrock-openinference. With anthropic-langchain,
LangChain runs the loop under OpenInference, and Anthropic's SDK adds its own spans.
"""

import importlib
import json
import os

from opentelemetry import trace
from rig import Reply, Rig, call, fail, say

INSTRUMENTORS = {
    "anthropic-openinference": "openinference.instrumentation.anthropic.AnthropicInstrumentor",
    "anthropic-traceloop": "opentelemetry.instrumentation.anthropic.AnthropicInstrumentor",
    "anthropic-langchain": "openinference.instrumentation.langchain.LangChainInstrumentor",
    "gemini-otel": "opentelemetry.instrumentation.google_genai.GoogleGenAiSdkInstrumentor",
    "gemini-openinference": "openinference.instrumentation.google_genai.GoogleGenAIInstrumentor",
    "bedrock-otel": "opentelemetry.instrumentation.botocore.BotocoreInstrumentor",
    "bedrock-openinference": "openinference.instrumentation.bedrock.BedrockInstrumentor",
}
CLAUDE, GEMINI = "claude-haiku-4-5-20251001", "gemini-2.5-flash"
BEDROCK = f"global.anthropic.{CLAUDE}-v1:0"
SYSTEM, QUESTION = "You are potter.", "Is the kiln hot?"
SCHEMA = {"type": "object", "properties": {"kiln": {"type": "integer"}}}

# Less than the rest of the input, so that the counts alone don't show whether the input includes the cache.
Reply.cache_read, Reply.cache_written = 300, 100

rig = Rig()
capture = "SPAN_ONLY" if rig.variant == "gemini-otel" else "true"
os.environ.update(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=capture)
provider = rig.provider("pottery")
if rig.variant in INSTRUMENTORS:
    module, _, instrumentor = INSTRUMENTORS[rig.variant].rpartition(".")
    getattr(importlib.import_module(module), instrumentor)().instrument(tracer_provider=provider)
tracer = trace.get_tracer("app")


def read_heat(kiln: int) -> str:
    """Read a kiln's thermometer."""
    return "1200 °C"


def span(operation, kind, name):
    attributes = {"gen_ai.operation.name": operation, f"gen_ai.{kind}.name": name}
    return tracer.start_as_current_span(f"{operation} {name}", attributes=attributes)


def run_tool(name, arguments):
    with span("execute_tool", "tool", name):
        return read_heat(**arguments)


def anthropic(stream):
    from anthropic import Anthropic

    client, messages = Anthropic(base_url=rig.url, max_retries=0), [{"role": "user", "content": QUESTION}]
    request = {"model": CLAUDE, "system": SYSTEM, "max_tokens": 2000}
    request["tools"] = [{"name": "read_heat", "input_schema": SCHEMA}]
    request["thinking"] = {"type": "enabled", "budget_tokens": 1024}
    while True:
        if stream:
            with client.messages.stream(messages=messages, **request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(messages=messages, **request)
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": run_tool(block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            return
        messages = [*messages, {"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def gemini(stream):
    from google.genai import Client, types

    client = Client(api_key="mock", http_options={"base_url": rig.url})
    contents = [types.UserContent(QUESTION)]
    tool = types.Tool(function_declarations=[{"name": "read_heat", "parameters": SCHEMA}])
    request = {"model": GEMINI, "config": types.GenerateContentConfig(system_instruction=SYSTEM, tools=[tool])}
    while True:
        if stream:
            [reply] = client.models.generate_content_stream(contents=contents, **request)
        else:
            reply = client.models.generate_content(contents=contents, **request)
        if not reply.function_calls:
            return
        results = [
            types.Part.from_function_response(name=asked.name, response={"result": run_tool(asked.name, asked.args)})
            for asked in reply.function_calls
        ]
        contents = [*contents, reply.candidates[0].content, types.UserContent(results)]


def streamed_blocks(events):
    # The scripted model sends each block in one delta.
    for event in events:
        if "contentBlockStart" in event:
            start = event["contentBlockStart"]["start"]["toolUse"]
        elif delta := event.get("contentBlockDelta", {}).get("delta"):
            yield delta if "text" in delta else {"toolUse": start | {"input": json.loads(delta["toolUse"]["input"])}}


def bedrock(stream):
    import boto3

    client = boto3.client("bedrock-runtime", endpoint_url=rig.url)
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    request = {"modelId": BEDROCK, "system": [{"text": SYSTEM}]}
    request["toolConfig"] = {"tools": [{"toolSpec": {"name": "read_heat", "inputSchema": {"json": SCHEMA}}}]}
    while True:
        if stream:
            blocks = list(streamed_blocks(client.converse_stream(messages=messages, **request)["stream"]))
        else:
            blocks = client.converse(messages=messages, **request)["output"]["message"]["content"]
        results = [
            {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": run_tool(use["name"], use["input"])}]}}
            for block in blocks
            if (use := block.get("toolUse"))
        ]
        if not results:
            return
        messages = [*messages, {"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def by_hand(stream):
    loop = {"anthropic": anthropic, "gemini": gemini, "bedrock": bedrock}[rig.variant.partition("-")[0]]
    with span("invoke_agent", "agent", "potter"):
        loop(stream)


def langchain_agent(stream):
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic

    model = ChatAnthropic(model=CLAUDE, base_url=rig.url, max_retries=0, max_tokens=2000, streaming=stream)
    return create_agent(model, [read_heat], system_prompt=SYSTEM, name="potter")


def langchain(stream):
    # The app's own span puts the SDK's spans in the same trace as LangChain's.
    with tracer.start_as_current_span("POST /ask"):
        langchain_agent(stream).invoke({"messages": [("user", QUESTION)]})


def scenario(name, *turns, **facts):
    if (rig.variant, name) == ("anthropic-traceloop", "streaming"):  # it adds the stream's first count to its last
        facts["not_in_trace"] = ["output_tokens"]
    answered = sum(turn != fail() for turn in turns)
    cached = {"read": answered * Reply.cache_read, "written": answered * Reply.cache_written}
    model = {"anthropic": CLAUDE, "gemini": GEMINI, "bedrock": BEDROCK}[rig.variant.partition("-")[0]]
    return rig.scenario(name, {"potter": turns}, model=model, cached=cached, **facts)


run = langchain if rig.variant == "anthropic-langchain" else by_hand
HEAT = call("read_heat", kiln=1)
with scenario("single", HEAT, [HEAT, call("read_heat", kiln=2)], say()):
    run(stream=False)
with scenario("streaming", HEAT, say()):
    run(stream=True)
with scenario("failed", HEAT, fail(), status="error", raises=Exception):
    run(stream=False)
if run is langchain:
    with scenario("no_span_around", HEAT, say()):
        langchain_agent(stream=False).invoke({"messages": [("user", QUESTION)]})
rig.save()
