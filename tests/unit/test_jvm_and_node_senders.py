"""Shapes of LangChain4j, Genkit and LangChain.js that no recording has, as each one's source writes them."""

import pytest
from sketch import Sketch, step

QUARKUS = "io.quarkus.opentelemetry"


def test_langchain4j_under_quarkus_names_its_service_and_tool_only_in_the_spans_names():
    def completion(start, tokens):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "open_ai",
            "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.usage.prompt_tokens": tokens,
            "gen_ai.usage.completion_tokens": 10,
            "gen_ai.completion": "It fits.",
        }
        return step("completion gpt-4o-mini", start, start + 1, attributes=attributes, scope=QUARKUS)

    work = completion(1, 400), step("langchain4j.tools.measure", 3, 4, scope=QUARKUS), completion(5, 600)
    run = Sketch(step("langchain4j.aiservices.Tailor.ask", 0, 9, *work, scope=QUARKUS)).run
    assert (run["agents"], run["tools"], run["llm_calls"]) == (["Tailor"], ["measure"], 2)
    assert (run["input_tokens"], run["output_summary"]) == (1000, "It fits.")
    assert run["cost_usd"] == pytest.approx((1000 * 0.15 + 20 * 0.60) / 1e6)


def test_langchain4j_with_micrometer_has_bare_counts_and_a_placeholder_for_a_missing_response():
    asked = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o-mini"}
    answered = {"gen_ai.response.model": "gpt-4o-mini", "input_tokens": "400", "output_tokens": "10"}
    refused = {"gen_ai.response.model": "unknown", "outcome": "ERROR"}
    calls = (
        step("chat gpt-4o-mini", 1, 2, attributes=asked | refused, error="RateLimitException"),
        step("chat gpt-4o-mini", 3, 4, attributes=asked | answered | {"outcome": "SUCCESS"}),
    )
    run = Sketch(step("fitting", 0, 9, *calls)).run
    assert (run["llm_calls"], run["input_tokens"], run["output_tokens"]) == (2, 400, 10)
    assert run["models"] == ["gpt-4o-mini"]


def genkit(name, path, start, end, *children, subtype=None, more=None, **options):
    attributes = {"genkit:type": "action" if subtype else "util", "genkit:name": name, "genkit:path": path}
    attributes |= {"genkit:metadata:subtype": subtype} if subtype else {}
    return step(name, start, end, *children, attributes=attributes | (more or {}), **options)


def test_a_genkit_agent_inside_a_flow_keeps_its_own_name_and_session():
    inside = "/{watch,t:flow}/{pilot,t:action}/{generate,t:util}"
    counts = {"inputTokens": 900, "outputTokens": 10, "thoughtsTokens": 40, "totalTokens": 950}
    usage = {"genkit:output": {"usage": counts | {"cachedContentTokens": 600}}}
    name = "googleai/gemini-2.5-flash"
    model = genkit(name, f"{inside}/{{{name},t:action,s:model}}", 3, 4, subtype="model", more=usage)
    session = {"genkit:metadata:agent:sessionId": "voyage-1"}
    generate = genkit("generate", inside, 2, 5, model, more=usage)
    pilot = genkit("pilot", "/{watch,t:flow}/{pilot,t:action,s:agent}", 1, 6, generate, subtype="agent", more=session)
    run = Sketch(genkit("watch", "/{watch,t:flow}", 0, 7, pilot, subtype="flow")).run
    assert (run["agents"], run["session_id"], run["models"]) == (["pilot"], "voyage-1", ["gemini-2.5-flash"])
    assert (run["input_tokens"], run["cached_input_tokens"], run["output_tokens"]) == (900, 600, 50)
    assert run["cost_usd"] == pytest.approx((300 * 0.3 + 600 * 0.03 + 50 * 2.5) / 1e6)


@pytest.mark.parametrize(
    ("name", "message", "status"),
    [
        ("GraphInterrupt", "May I refund this?\n\nNote: " + "it is a large sum. " * 100, "paused"),
        ("TypeError", "It broke.\n\nGraphInterrupt: was expected", "error"),
    ],
    ids=["a long pause", "a failure that mentions a pause"],
)
def test_a_javascript_error_is_known_by_the_class_that_opens_its_stack(name, message, status):
    text = f"{message}\n\n{name}: {message}\n    at run (file:///app/main.js:1:1)"
    run = Sketch(step("graph", 0, 1, events=[("exception", {"exception.message": text})])).run
    assert run["status"] == status
