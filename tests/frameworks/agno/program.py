"""Agno's agents, teams and workflows.

Variants: openinference, openlit (add -private to turn content capture off), traceloop, mlflow.
"""

import asyncio
import contextvars
import os

import vendors
from rig import MODEL, Rig, call, delegate, fail, say, uncounted

PROSE = [
    r"Use this function to delegate .*?member\.",
    r"Use this function to send .*?per member\.",
    r"The ID of the member .*?>\.",
    r"A clear and concise .*?looks like\.",
    r"I have tools to execute.*?confirmation\.",
]
rig = Rig(PROSE)
dialect, _, private = rig.variant.partition("-")
provider = rig.provider("observatory")
if dialect == "openinference":
    from openinference.instrumentation.agno import AgnoInstrumentor

    if private:
        os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
    AgnoInstrumentor().instrument(tracer_provider=provider)
elif dialect == "traceloop":
    from opentelemetry.instrumentation.agno import AgnoInstrumentor
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    AgnoInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
elif dialect == "mlflow":
    vendors.mlflow(rig, "observatory", "agno")
else:
    vendors.openlit("observatory", capture_message_content=not private)

from agno.agent import Agent  # noqa: E402
from agno.db.in_memory import InMemoryDb  # noqa: E402
from agno.models.openai import OpenAIChat  # noqa: E402
from agno.team import Team  # noqa: E402
from agno.tools import tool  # noqa: E402
from agno.workflow import Parallel, Step, Workflow  # noqa: E402

QUESTION = "Can we photograph the Pleiades (昴) tonight?"


def read_sky(site: str) -> str:
    """Report the cloud cover."""
    return f"Clear over {site} ✨"


def aim_telescope(target: str) -> str:
    """Point the telescope."""
    if target == "Sun":
        raise ValueError("too bright to look at")
    return f"Tracking {target}"


@tool(requires_confirmation=True)
def open_dome(side: str) -> str:
    """Open the dome."""
    return f"Open to the {side}"


def settings(name):
    model = OpenAIChat(id=MODEL, max_retries=0)
    return {"name": name, "model": model, "system_message": f"You are {name}.", "telemetry": False}


def agent(name, *tools, **options):
    return Agent(tools=[read_sky, aim_telescope, *tools], **settings(name), **options)


def team(name, *members, **options):
    return Team(members=list(members), **settings(name), **options)


def workflow(*steps):
    return Workflow(name="Night Plan", steps=list(steps), telemetry=False)


def step(name):
    return Step(name=f"{name} step", agent=agent(name))


def ask(member):
    return delegate("delegate_task_to_member", member, member_id=member.lower().replace(" ", "-"), task="Your turn.")


def ask_forecaster(question: str) -> str:
    """Ask the forecaster."""
    return agent("Forecaster").run(question).content


def at_once(top, **options):
    asyncio.run(top.arun(QUESTION, **options))


def streamed(top, **options):
    list(top.run(QUESTION, stream=True, **options))


def plainly(top, **options):
    top.run(QUESTION, **options)


def under_own_span(top, **options):
    with vendors.own_span(rig, "plan the night"):
        plainly(top, **options)


def record(name, top, script, run=plainly, **facts):
    if private and name not in ("single", "three_deep", "tool_error", "failed"):
        return
    if dialect == "traceloop":
        facts["not_in_trace"] = [*facts.get("not_in_trace", []), "session_id"]
    with rig.scenario(name, script, session_id=f"night-{name}", **facts):
        # After a team fails, OpenInference leaves its span current, and later runs would join that trace.
        contextvars.copy_context().run(run, top, session_id=f"night-{name}", user_id="visitor-7")


SKY, AIM, DONE = call("read_sky", site="the ridge"), call("aim_telescope", target="M45"), say("Go ahead at ten.")
PAIR = {"Forecaster": [SKY, say("Clear.")], "Dome Operator": [AIM, say("On target.")]}


def crew(**options):
    return team("Night Crew", agent("Forecaster"), agent("Dome Operator"), **options)


record("single", agent("Astronomer"), {"Astronomer": [SKY, AIM, DONE]})
record("two_tools_at_once", agent("Astronomer"), {"Astronomer": [[SKY, AIM], DONE]}, at_once)
record("tool_error", agent("Astronomer"), {"Astronomer": [call("aim_telescope", ok=False, target="Sun"), AIM, DONE]})
record("failed", agent("Astronomer"), {"Astronomer": [SKY, fail()]}, status="error")
record(
    "agent_as_tool",
    agent("Astronomer", ask_forecaster),
    {"Astronomer": [delegate("ask_forecaster", "Forecaster", question="Clouds?"), DONE], "Forecaster": [SKY, say()]},
)
record("team", crew(), {"Night Crew": [ask("Forecaster"), ask("Dome Operator"), DONE]} | PAIR)
record("team_route", crew(mode="route"), {"Night Crew": [ask("Forecaster")], "Forecaster": [SKY, DONE]})
record(
    "three_deep",
    team("Director", team("Night Crew", agent("Forecaster"))),
    {"Director": [ask("Night Crew"), DONE], "Night Crew": [ask("Forecaster"), say()], "Forecaster": [SKY, say()]},
)
record(
    "called_twice",
    crew(),
    {"Night Crew": [ask("Forecaster"), ask("Forecaster"), DONE], "Forecaster": [SKY, say("Clear."), say("Still.")]},
    agent_starts=["Night Crew", "Forecaster", "Forecaster"],
)
record("subagent_dies", crew(), {"Night Crew": [ask("Forecaster"), DONE], "Forecaster": [SKY, fail()]})
record("team_failed", crew(), {"Night Crew": [ask("Forecaster"), fail()], "Forecaster": [say()]}, status="error")
record(
    "parallel",
    crew(),
    {"Night Crew": [[ask("Forecaster"), ask("Dome Operator")], DONE]} | PAIR,
    at_once,
    parallel=[list(PAIR)],
)
record(
    "team_broadcast",
    crew(mode="broadcast"),
    {"Night Crew": [uncounted("delegate_task_to_members", task="Report."), DONE]} | PAIR,
    at_once,
    nested=[["Night Crew", member] for member in PAIR],
    parallel=[list(PAIR)],
)
record("sequence", workflow(*map(step, PAIR)), PAIR, under_own_span)
record(
    "paused",
    agent("Astronomer", open_dome, db=InMemoryDb()),
    {"Astronomer": [SKY, uncounted("open_dome", side="east")]},
    status="paused",
    not_in_trace=["status"],
)
# OpenLIT gives each step of a streamed run a trace of its own, and breaks Workflow.arun.
if dialect == "openinference":
    record("streaming", agent("Astronomer"), {"Astronomer": [SKY, AIM, DONE]}, streamed)
    record("team_streaming", crew(), {"Night Crew": [ask("Forecaster"), ask("Dome Operator"), DONE]} | PAIR, streamed)
    record(
        "workflow_parallel", workflow(Parallel(*map(step, PAIR), name="Checks")), PAIR, at_once, parallel=[list(PAIR)]
    )
rig.save()
