"""vLLM and OpenRouter report calls from the server's side. Neither runs here, so these spans are sketched."""

from sketch import Sketch, chat, step


def vllm_request(start, end, **more):
    """vLLM's span names no operation, and in its current engine no model."""
    attributes = {
        "gen_ai.request.id": "chatcmpl-1",
        "gen_ai.usage.prompt_tokens": 120,
        "gen_ai.usage.completion_tokens": 30,
        "gen_ai.latency.time_in_queue": 0.002,
        "gen_ai.latency.time_to_first_token": 0.02,
        "gen_ai.latency.e2e": 0.08,
    }
    return step("llm_request", start, end, attributes=attributes | more, scope="vllm.llm_engine")


def totals(sketch):
    return [sketch.run[name] for name in ("llm_calls", "input_tokens", "output_tokens")]


def test_a_vllm_request_is_a_model_call_with_no_price():
    alone = Sketch(vllm_request(0, 80))
    assert totals(alone) == [1, 120, 30]
    assert alone.run["cost_usd"] is None


def test_a_vllm_request_and_its_clients_span_are_one_call():
    counts = {"gen_ai.request.model": "Qwen/Qwen3-8B", "gen_ai.usage.output_tokens": 30}
    both = Sketch(chat(0, 100, step("POST", 1, 99, vllm_request(5, 85)), tokens=120, attributes=counts))
    assert totals(both) == [1, 120, 30]
    assert both.run["models"] == ["Qwen/Qwen3-8B"]


def attempt(number, start, end, **options):
    attributes = {"span.type": "span", "gen_ai.operation.name": "chat", "gen_ai.response.id": f"gen-1:attempt-{number}"}
    return step(f"provider attempt {number + 1}: Host", start, end, attributes=attributes, **options)


def generation(*attempts):
    attributes = {
        "span.type": "generation",
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "openai/gpt-4o-mini",
        "gen_ai.response.id": "gen-1",
        "gen_ai.usage.input_tokens": 900,
        "gen_ai.usage.input_tokens.cached": 300,
        "gen_ai.usage.output_tokens": 40,
        "gen_ai.prompt": {"messages": [{"role": "user", "content": "Is it raining?"}]},
        "gen_ai.completion": {"completion": "Not yet.", "reasoning": None, "rawRequest": {"stream": True}},
        "trace.metadata.openrouter.provider_name": "Host",
        "session.id": "s-1",
    }
    return step("LLM Generation", 0, 100, *attempts, attributes=attributes)


def test_an_openrouter_generation_has_its_question_and_answer():
    sketch = Sketch(generation(attempt(0, 5, 95)))
    assert totals(sketch) == [1, 900, 40]
    assert (sketch.run["input_summary"], sketch.run["output_summary"]) == ("Is it raining?", "Not yet.")
    assert sketch.run["session_id"] == "s-1"


def test_openrouter_falling_back_to_another_host_is_no_failure():
    sketch = Sketch(generation(attempt(0, 5, 20, error="RateLimited"), attempt(1, 21, 95)))
    assert totals(sketch)[1:] == [900, 40]
    assert (sketch.run["status"], sketch.run["models"]) == ("ok", ["openai/gpt-4o-mini"])
