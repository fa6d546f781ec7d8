"""CrewAI's crews. Variants: openinference (add -private to turn content capture off), traceloop, openlit, mlflow."""

import contextlib
import os
from pathlib import Path

import vendors
from rig import MODEL, Rig, call, delegate, fail, say

PROSE = [
    r"Your personal goal is:",
    r"Current Task:",
    r"This is the (expected criteria|context) [^:]*:",
    r"you MUST return .*?summary\.",
    r"(Delegate|Ask) a specific [^:]*:",
    r"The input to this tool .*?explain them\.",
    r"The (context for the (task|question)|task to delegate|question to ask)",
    r"The role/name of the coworker to (ask|delegate to)",
    r"Your best answer .*?shared\.",
    r"Provide your complete response:",
    r"Analyze the tool result\..*?commentary\.",
]
rig = Rig(PROSE)
dialect, _, private = rig.variant.partition("-")
os.environ.update(CREWAI_DISABLE_VERSION_CHECK="true", CREWAI_STORAGE_DIR=str(Path("storage").resolve()))
provider = rig.provider("newsroom")
if dialect == "openinference":
    from openinference.instrumentation import using_session
    from openinference.instrumentation.crewai import CrewAIInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    if private:
        os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
elif dialect == "traceloop":
    from opentelemetry.instrumentation.crewai import CrewAIInstrumentor
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
elif dialect == "mlflow":
    vendors.mlflow(rig, "newsroom", "crewai", "openai")
else:
    vendors.openlit("newsroom")

from crewai import LLM, Agent, Crew, Process, Task  # noqa: E402
from crewai.tools import tool  # noqa: E402


@tool("search_archive")
def search_archive(topic: str) -> str:
    """Search past issues."""
    return f"Two stories on {topic} 📰"


@tool("phone_source")
def phone_source(person: str) -> str:
    """Phone a source."""
    if person == "mayor":
        raise ValueError("nobody answers")
    return "Confirmed"


def member(role, tools=(search_archive, phone_source), **options):
    llm = LLM(model=f"openai/{MODEL}", max_retries=0)
    return Agent(
        role=role, goal="Print on time", backstory="Staff.", tools=list(tools), llm=llm, max_retry_limit=0, **options
    )


def task(owner=None, **options):
    return Task(description="Cover the flood in Århus", expected_output="A headline", agent=owner, **options)


def crew(*tasks, others=(), **options):
    agents = {each.role: each for each in (*(t.agent for t in tasks if t.agent), *others)}
    return Crew(name="Morning Edition", agents=list(agents.values()), tasks=list(tasks), cache=False, **options).kickoff


def editor_with(*others):
    return crew(task(member("Editor", allow_delegation=True)), others=others)


def ask(role):
    return delegate("delegate_work_to_coworker", role, task="Check it.", context="Page one.", coworker=role)


def question(role):
    return delegate("ask_question_to_coworker", role, question="Is it true?", context="Page one.", coworker=role)


@tool("commission")
def commission(topic: str) -> str:
    """Have another crew cover a topic."""
    return crew(task(member("Reporter", allow_delegation=True)), others=[member("Fact Checker")])().raw


def record(name, run, script, **facts):
    if private and name not in ("sequence", "delegation", "tool_error"):
        return
    if private and name == "delegation":  # only the tool's arguments name the coworker
        facts["not_in_trace"] = ["agents", "tool_calls", "nested"]
    session = f"issue-{name}" if dialect == "openinference" else None
    in_session = using_session(session) if session else contextlib.nullcontext()
    with rig.scenario(name, script, session_id=session, **facts), in_session:
        run()


SEARCH, PHONE = call("search_archive", topic="floods"), call("phone_source", person="harbour office")
DONE = say("River Tops Its Banks")
PAIR = {"Reporter": [SEARCH, say("Drafted.")], "Fact Checker": [PHONE, say("It holds.")]}

record("single", crew(task(member("Editor"))), {"Editor": [SEARCH, PHONE, DONE]})
record("sequence", crew(*(task(member(role)) for role in PAIR)), PAIR)
record(
    "parallel",
    crew(*(task(member(role), async_execution=True) for role in PAIR), task(member("Editor"))),
    PAIR | {"Editor": [DONE]},
    parallel=[list(PAIR)],
)
record("delegation", editor_with(member("Reporter")), {"Editor": [ask("Reporter"), DONE], "Reporter": [SEARCH, say()]})
record(
    "called_twice",
    editor_with(member("Reporter")),
    {"Editor": [ask("Reporter"), question("Reporter"), DONE], "Reporter": [say("Drafted."), say("Yes.")]},
    agent_starts=["Editor", "Reporter", "Reporter"],
)
record(
    "three_deep",
    crew(task(member("Editor", tools=[commission]))),
    {
        "Editor": [delegate("commission", "Reporter", topic="floods"), DONE],
        "Reporter": [question("Fact Checker"), say()],
        "Fact Checker": [PHONE, say()],
    },
)
record(
    "hierarchical",
    crew(task(), others=map(member, PAIR), process=Process.hierarchical, manager_agent=member("Editor", tools=[])),
    {"Editor": [ask("Reporter"), ask("Fact Checker"), DONE]} | PAIR,
)
record(
    "subagent_dies",
    editor_with(member("Reporter")),
    {"Editor": [ask("Reporter"), DONE], "Reporter": [SEARCH, fail()]},
)
record("tool_error", crew(task(member("Editor"))), {"Editor": [call("phone_source", ok=False, person="mayor"), DONE]})
record("failed", crew(task(member("Editor"))), {"Editor": [SEARCH, fail()]}, raises=Exception, status="error")
if dialect not in ("traceloop", "mlflow"):  # they give such a run no span, and each model call a trace
    record("without_crew", lambda: member("Editor").kickoff("Cover the flood in Århus"), {"Editor": [SEARCH, DONE]})
rig.save()
