"""smolagents' tool-calling and code agents. Variants: openinference (-private turns content off), mlflow, openlit."""

import contextlib
import os

import vendors
from rig import MODEL, Rig, call, delegate, fail, say, uncounted
from smolagents import AgentGenerationError, CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

PROSE = [
    r"Provides a final answer .*?problem\.",
    r"The final answer to the problem",
    r"Please try again or (use another tool|request to another team member)",
    r"Now let's retry: .*?approach\.",
    r"Last output from code snippet:",
    r"Long detailed description of the task\.",
    r"Dictionary of extra inputs .*?need\.",
]
rig = Rig(PROSE)
private = rig.variant.endswith("-private")
if private:
    os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
if rig.variant == "mlflow":
    vendors.mlflow(rig, "apiary", "smolagents", "openai")
elif rig.variant == "openlit":
    rig.provider("apiary")
    vendors.openlit("apiary")
else:
    from openinference.instrumentation import using_session
    from openinference.instrumentation.smolagents import SmolagentsInstrumentor

    SmolagentsInstrumentor().instrument(tracer_provider=rig.provider("apiary"))
QUESTION = "Is the crème honey ready to harvest?"
TEMPLATES = {
    "planning": {"initial_plan": "", "update_plan_pre_messages": "", "update_plan_post_messages": ""},
    "managed_agent": {"task": "{{task}}", "report": "{{final_answer}}"},
    "final_answer": {"pre_messages": "", "post_messages": ""},
}


@tool
def weigh_hive(hive: int) -> str:
    """Weigh a hive.

    Args:
        hive: its number
    """
    if hive == 13:
        raise ValueError("no such hive")
    return "41 kg 🐝"


def agent(name, *managed, kind=ToolCallingAgent):
    return kind(
        name=name,
        description="Apiary staff",
        model=OpenAIServerModel(MODEL, client_kwargs={"max_retries": 0}, retry=False),
        tools=[weigh_hive],
        managed_agents=list(managed),
        prompt_templates=TEMPLATES | {"system_prompt": f"You are {name}."},
        verbosity_level=-1,
    )


def ask(name):
    return delegate(name, name, task="Have a look.")


def code(text):
    return say(f"<code>\n{text}\n</code>")


def in_turn(tops):
    with vendors.own_span(rig, "inspection"):
        for top in tops:
            top.run(QUESTION)


def record(name, tops, script, **facts):
    if private and name not in ("three_deep", "tool_error"):
        return
    if rig.variant == "mlflow":
        if name == "code_agent_nested":  # the sub-agent's thread starts a trace of its own
            return
        if name in ("subagent_dies", "tool_error"):  # it records nothing more of a run once a step has raised
            facts["not_in_trace"] = ["llm_calls", "input_tokens", "output_tokens"] + ["tool_calls"] * (
                name == "tool_error"
            )
    session = f"visit-{name}" if rig.variant.startswith("openinference") else None
    in_session = using_session(session) if session else contextlib.nullcontext()
    with rig.scenario(name, script, session_id=session, **facts), in_session:
        if len(tops) > 1:
            in_turn(tops)
        else:
            tops[0].run(QUESTION)


WEIGH, DONE = call("weigh_hive", hive=2), uncounted("final_answer", answer="Harvest on Friday.")
PAIR = {"inspector": [WEIGH, DONE], "packer": [WEIGH, DONE]}

record("single", [agent("keeper")], {"keeper": [WEIGH, DONE]})
record(
    "three_deep",
    [agent("keeper", agent("inspector", agent("packer")))],
    {"keeper": [ask("inspector"), DONE], "inspector": [ask("packer"), DONE], "packer": [WEIGH, DONE]},
)
record("sequence", [agent(name) for name in PAIR], PAIR)
record(
    "parallel",
    [agent("keeper", *map(agent, PAIR))],
    {"keeper": [[ask(name) for name in PAIR], DONE]} | PAIR,
    parallel=[list(PAIR)],
)
record(
    "called_twice",
    [agent("keeper", agent("inspector"))],
    {"keeper": [ask("inspector"), ask("inspector"), DONE], "inspector": [WEIGH, DONE, DONE]},
    agent_starts=["keeper", "inspector", "inspector"],
)
record(
    "subagent_dies",
    [agent("keeper", agent("inspector"))],
    {"keeper": [ask("inspector"), DONE], "inspector": [WEIGH, fail()]},
)
record(
    "code_agent_nested",
    [agent("keeper", agent("inspector"), kind=CodeAgent)],
    {
        "keeper": [code("print(inspector(task='Have a look.'))"), code("final_answer('Yes')")],
        "inspector": [WEIGH, DONE],
    },
    nested=[["keeper", "inspector"]],
)
record("tool_error", [agent("keeper")], {"keeper": [call("weigh_hive", ok=False, hive=13), WEIGH, DONE]})
record(
    "failed",
    [agent("keeper")],
    {"keeper": [WEIGH, fail()]},
    raises=AgentGenerationError,
    status="error",
    # OpenInference never exports the span of an agent that dies.
    not_in_trace=["agents", "tool_calls"] if rig.variant.startswith("openinference") else [],
)
rig.save()
