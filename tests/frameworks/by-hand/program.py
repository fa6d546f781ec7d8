"""An agent loop with no framework, marked up with a vendor's decorators.

Variants: traceloop, traceloop-old (an early release), langsmith, langfuse, mlflow, openlit, logfire.
"""

import contextlib
import contextvars
import json
from concurrent.futures import ThreadPoolExecutor

import openai
import vendors
from rig import MODEL, Rig, call, delegate, fail, say

rig = Rig()
vendor, SERVICE, SESSION = rig.variant.partition("-")[0], "orchard", "harvest-4"
wrap_client = in_session = None
if vendor == "traceloop":
    from traceloop.sdk import Traceloop, decorators

    vendors.traceloop(rig, SERVICE)
    Traceloop.set_association_properties({"session_id": SESSION})

    def mark(kind, name):
        return getattr(decorators, kind)(name=name)
elif vendor == "langsmith":
    vendors.langsmith(rig, SERVICE)
    from langsmith import traceable
    from langsmith.wrappers import wrap_openai as wrap_client

    def mark(kind, name):
        return traceable(run_type="tool" if kind == "tool" else "chain", name=name, metadata={"session_id": SESSION})
elif vendor == "langfuse":
    import langfuse.openai

    vendors.langfuse(rig, SERVICE)

    def in_session():
        return langfuse.propagate_attributes(session_id=SESSION)

    def mark(kind, name):
        return langfuse.observe(name=name, as_type="chain" if kind == "workflow" else kind)
elif vendor == "mlflow":
    vendors.mlflow(rig, SERVICE, "openai")
    import mlflow

    SESSION = None  # its OTLP export leaves the session out

    def mark(kind, name):
        return mlflow.trace(name=name, span_type=kind.upper())
else:
    SESSION = None
    if vendor == "logfire":
        logfire = vendors.logfire(rig, SERVICE)
        logfire.instrument_openai()
    else:
        import openlit

        rig.provider(SERVICE)
        vendors.openlit(SERVICE)

    def mark(kind, name):
        return logfire.instrument(name, record_return=True) if vendor == "logfire" else openlit.trace


client = openai.OpenAI(max_retries=0)
client = wrap_client(client) if wrap_client else client


@mark("tool", "count_crates")
def count_crates(row):
    if row == 13:
        raise ValueError("no such row")
    return "9 crates 🍐"


def agent(name, *helpers):
    tools = {"count_crates": count_crates}
    for helper in helpers:
        tools[f"ask_{helper.label}"] = mark("tool", f"ask_{helper.label}")(lambda question, run=helper: run(question))

    @mark("agent", name)
    def run(question):
        messages = [{"role": "system", "content": f"You are {name}."}, {"role": "user", "content": question}]
        while True:
            reply = client.chat.completions.create(model=MODEL, messages=messages).choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply.model_dump(exclude_none=True))
            for asked in reply.tool_calls:
                try:
                    result = tools[asked.function.name](**json.loads(asked.function.arguments))
                except (ValueError, openai.BadRequestError) as error:
                    result = f"Error: {error}"
                messages.append({"role": "tool", "tool_call_id": asked.id, "content": result})

    run.label = name
    return run


def team(*members, workers):
    @mark("workflow", "pick the pears")
    def run(question):
        with ThreadPoolExecutor(workers) as pool:
            jobs = [pool.submit(contextvars.copy_context().run, member, question) for member in members]
        return [job.result() for job in jobs]

    return run


def record(name, top, script, **facts):
    if vendor in ("langsmith", "logfire", "openlit"):  # their decorators can't say that a function is an agent
        facts["not_in_trace"] = ["agents", "tool_calls", "nested", "parallel"]
    with rig.scenario(name, script, session_id=SESSION, **facts), (in_session or contextlib.nullcontext)():
        top("Are the pears in?")


def ask(name):
    return delegate(f"ask_{name}", name, question="How many?")


COUNT = call("count_crates", row=2)
PAIR = {"picker": [COUNT, say()], "packer": [COUNT, say()]}
record("single", agent("grower"), {"grower": [COUNT, [COUNT, COUNT], say()]})
record("tool_error", agent("grower"), {"grower": [call("count_crates", ok=False, row=13), COUNT, say()]})
record("failed", agent("grower"), {"grower": [COUNT, fail()]}, status="error", raises=openai.BadRequestError)
record(
    "three_deep",
    agent("grower", agent("picker", agent("packer"))),
    {"grower": [ask("picker"), say()], "picker": [ask("packer"), say()], "packer": [COUNT, say()]},
)
record("subagent_dies", agent("grower", agent("picker")), {"grower": [ask("picker"), say()], "picker": [COUNT, fail()]})
record("sequence", team(*map(agent, PAIR), workers=1), PAIR)
record("parallel", team(*map(agent, PAIR), workers=2), PAIR, parallel=[list(PAIR)])
rig.save()
