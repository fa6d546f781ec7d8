"""DSPy's modules and ReAct agents. Variant: openinference."""

from rig import MODEL, Rig, call, delegate, fail, say

rig = Rig(
    prose=[
        r"Your input fields are:.*?objective is:",
        r"You are an Agent\..*?tools are:",
        r"Respond with .*?## completed ## \]\]`\.",
        r"Submit the final outputs for the task\.",
        r"Your current turn and .*?submit\.",
        r"Turn \d+ of \d+ \(.*?\)\.",
    ]
)

import dspy  # noqa: E402
from openinference.instrumentation.dspy import DSPyInstrumentor  # noqa: E402

DSPyInstrumentor().instrument(tracer_provider=rig.provider("dairy"))
dspy.configure(
    lm=dspy.LM(f"openai/{MODEL}", api_base=f"{rig.url}/v1", cache=False, num_retries=0),
    adapter=dspy.ChatAdapter(use_native_function_calling=True, use_json_adapter_fallback=False),
)
QUESTION = "Is the cheddar ripe?"


def task(name):
    return dspy.Signature("question -> answer", f"You are {name}.")


def taste(wheel: str) -> str:
    """Taste a cheese."""
    if wheel == "empty":
        raise ValueError("no such wheel")
    return "Sharp"


def ask_grader(question: str) -> str:
    """Ask the grader."""
    return dspy.ReAct(task("Grader"), [taste])(question=question).answer


def record(name, turns, **facts):
    """DSPy's agents have no names, so each goes by its class."""
    with rig.scenario(name, {"ReAct": turns}, markers={"ReAct": "You are (Cheesemaker|Grader)"}, **facts):
        dspy.ReAct(task("Cheesemaker"), [taste, ask_grader])(question=QUESTION)


TASTE, DONE = call("taste", wheel="north"), call("submit", answer="Done.")
reply = say("[[ ## answer ## ]]\nDone.\n\n[[ ## completed ## ]]")
with rig.scenario("predict", {"Cheesemaker": [reply]}, agents=[]):
    dspy.Predict(task("Cheesemaker"))(question=QUESTION)
record("single", [TASTE, DONE])
record("tool_error", [call("taste", ok=False, wheel="empty"), TASTE, DONE])
record("failed", [TASTE, fail()], status="error", raises=Exception)
ASK = delegate("ask_grader", "ReAct", question="Which grade?")
record("agent_as_tool", [ASK, TASTE, call("submit", answer="First."), DONE], agent_starts=["ReAct", "ReAct"])
rig.save()
