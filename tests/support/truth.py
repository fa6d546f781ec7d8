"""Compare a run with what the program that made it really did."""

import json
import lzma
import math
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

RECORDINGS = Path(__file__).parents[1] / "recordings"
ENDS_THE_AGENT = {"final_answer"}

# The name that every program asks for, and the one with which the scripted model answers.
MODELS = ("gpt-4o-mini", "gpt-4o-mini-2024-07-18")
# OpenAI's list price for it, in dollars per million tokens. The scripted model reports no cached tokens.
INPUT_PRICE, OUTPUT_PRICE = 0.15, 0.60
# For a run whose truth names another model: its list prices for input, cache reads, cache writes and output.
OTHER_PRICES = {
    "claude-haiku-4-5-20251001": (1, 0.1, 1.25, 5),
    "global.anthropic.claude-haiku-4-5-20251001-v1:0": (1, 0.1, 1.25, 5),
    "gemini-2.5-flash": (0.3, 0.03, 0.3, 2.5),
}

# What each program in tests/frameworks asks, and the last words that it scripts.
CONVERSATIONS = {
    "agent-framework": ("Two seats for tonight?", "Done."),
    "agno": ("Can we photograph the Pleiades (昴) tonight?", "Go ahead at ten."),
    "autogen": ("When is the next train?", "Done."),
    "by-hand": ("Are the pears in?", "Done."),
    "clients": ("Is the kiln hot?", "Done."),
    "crewai": ("Cover the flood in Århus", "River Tops Its Banks"),
    "genkit": ("Can the ketch come in?", "Done."),
    "dspy": ("Is the cheddar ripe?", "Done."),
    "google-adk": ("Where is the vase?", "Done."),
    "haystack": ("Is the kiln cool yet?", "Done."),
    "langgraph": ("May the Ærø ferry dock at noon?", "Dock at noon."),
    "langgraph-js": ("Two seats for tonight?", "Done."),
    "livekit": ("Is a room free?", "Done."),
    "litellm": ("Is my coat ready?", "Done."),
    "llama-index": ("Can we cross the Col d'Hérens tomorrow?", "Leave at five."),
    "mastra": ("Is the rye ready?", "Done."),
    "mcp": ("When can I leave for 京都?", "Done."),
    "openai-agents": ("Is 雪国 on the shelf? 📚", "Done."),
    "pipecat": ("Can I get a cab?", "Done."),
    "pydantic-ai": ("Is there any メロンパン left? 🥐", "Done."),
    "semantic-kernel": ("Can you hem these by Friday?", "Done."),
    "smolagents": ("Is the crème honey ready to harvest?", "Harvest on Friday."),
    "spring-ai": ("Can you mend my chain?", "Done."),
    "strands": ("Where can the Aurora moor?", "Done."),
    "vercel-ai": ("How are the roses? 🌹", "Done."),
}
OTHER_QUESTIONS = {("vercel-ai", "structured_output"): "Pick a bed."}
# Where there are several, each is right: the last agents ran side by side, or the answer is an object of one field.
OTHER_ANSWERS = {
    ("agno", "sequence"): ["On target."],
    ("agno", "workflow_parallel"): ["Clear.", "On target."],
    ("crewai", "sequence"): ["It holds."],
    ("langgraph", "parallel"): ["Deep enough.", "Dock at noon."],
    ("pydantic-ai", "output_function"): ["rye: 12"],
    ("smolagents", "code_agent_nested"): ["Yes"],
    ("vercel-ai", "structured_output"): ['{"bed":"roses"}', "roses"],
}


def requests_of(case):
    """Each exported request of a recording, as its signal and OTLP/JSON body."""
    for signal in ("traces", "logs"):
        path = case / f"{signal}.jsonl.xz"
        if path.exists():
            yield from ((signal, line) for line in lzma.decompress(path.read_bytes()).splitlines())


def truths_of(case):
    return json.loads((case / "truth.json").read_text(encoding="utf-8"))["runs"]


def mismatches(run, events, truth):
    def of(kind):
        return [(event["agent"], event["data"]) for event in events if event["debug_type"] == kind]

    starts = of("agent_start")
    pairs = {
        name: (run[name], truth[name])
        for name in ("status", "session_id", "llm_calls", "input_tokens", "output_tokens")
    }
    pairs |= {
        "agents": (
            (set(run["agents"]), Counter(agent for agent, _ in starts)),
            (set(truth["agents"]), Counter(truth.get("agent_starts", truth["agents"]))),
        ),
        "tool_calls": (
            Counter(
                (data["tool"], agent, data["success"])
                for agent, data in of("tool_result")
                if not data["called_agent"] and data["tool"] not in ENDS_THE_AGENT
            ),
            Counter((call["tool"], call["agent"], call["ok"]) for call in truth["tool_calls"]),
        ),
        "handoffs": ([[data["from_agent"], data["to_agent"]] for _, data in of("handoff")], truth["handoffs"]),
        "nested": (
            {(data["parent_agent"], agent) for agent, data in starts if data["parent_agent"]},
            set(map(tuple, truth["nested"])),
        ),
        "parallel": (
            {frozenset((agent, other)) for agent, data in starts for other in data["parallel_with"]},
            set(map(frozenset, truth["parallel"])),
        ),
    }
    return [
        f"{name} is {got}, should be {right}"
        for name, (got, right) in pairs.items()
        if name not in truth["not_in_trace"] and got != right
    ]


def _strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value
        if value.startswith(("{", "[", '"')):
            with suppress(ValueError):
                yield from _strings(json.loads(value))


@cache
def exported_text(case):
    """All the text of each trace, read without spanlane. It says which facts a trace holds at all."""
    names = {"traces": ("resourceSpans", "scopeSpans", "spans"), "logs": ("resourceLogs", "scopeLogs", "logRecords")}
    texts = defaultdict(set)
    for signal, body in requests_of(case):
        records = [json.loads(body)]
        for name in names[signal]:
            records = [inner for outer in records for inner in outer.get(name, ())]
        for record in records:
            texts[record.get("traceId")].update(_strings(record))
    return {trace_id: "\n".join(each) for trace_id, each in texts.items()}


def _list_price(run, truth):
    """Where the trace lacks some calls or counts, the cost is that of the tokens that it has."""
    missing = truth["not_in_trace"]
    counted = run if "input_tokens" in missing or "output_tokens" in missing else truth
    read, written = counted["input_tokens"] or 0, counted["output_tokens"] or 0
    if "model" not in truth:
        return (read * INPUT_PRICE + written * OUTPUT_PRICE) / 1e6
    cached = (0, 0) if "input_tokens" in missing else (truth["cached"]["read"], truth["cached"]["written"])
    counts = (read - sum(cached), *cached, written)
    return sum(count * price for count, price in zip(counts, OTHER_PRICES[truth["model"]], strict=True)) / 1e6


def content_mismatches(case, run, steps, truth):
    """Compare the models, cost, question and answer, each wherever the trace holds it."""
    framework, text = case.name.partition("+")[0], exported_text(case)[truth["trace_id"]]
    question, answer = CONVERSATIONS[framework]
    question = OTHER_QUESTIONS.get((framework, truth["scenario"]), question)
    answers = OTHER_ANSWERS.get((framework, truth["scenario"]), [answer])
    wrong = []
    models = (truth["model"],) if "model" in truth else MODELS
    if models[0] in text:
        answered = [step["model"] for step in steps if step["kind"] == "llm" and step["status"] != "error"]
        names = {name and name.removeprefix("openai/") for name in run["models"] + answered}
        if not names or not names <= set(models):
            wrong.append(f"models are {names}, should be among {models}")
        cost = _list_price(run, truth)
        if not math.isclose(run["cost_usd"] or 0, cost):
            wrong.append(f"cost_usd is {run['cost_usd']}, should be {cost}")
    elif run["models"] or run["cost_usd"] is not None:
        wrong.append("models and cost should be unknown")
    # With content turned off, a text can still turn up by accident, as in a stack.
    if "private" in case.name or truth["scenario"].startswith(("private", "no_content")):
        return wrong
    # Some frameworks put their own words around the question.
    if question in text and question not in (run["input_summary"] or ""):
        wrong.append(f"question is {run['input_summary']!r}, should be {question!r}")
    if truth["status"] == "ok" and any(each in text for each in answers) and run["output_summary"] not in answers:
        wrong.append(f"answer is {run['output_summary']!r}, should be one of {answers}")
    return wrong
