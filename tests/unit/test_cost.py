"""What a model call used, and what it cost."""

import json
import random
from datetime import UTC, datetime

import pytest
from genai_prices import Usage as LibraryUsage
from sketch import PRICES, TRACE, ZERO, chat, request, spans_of, step, tool
from spanlane.features.export.document import document
from spanlane.features.export.redact import Redaction
from spanlane.ingest.prepare import prepare
from spanlane.ingest.price_file import read_prices
from spanlane.normalize import normalize
from spanlane.normalize.model import Facts, Usage
from spanlane.runs import assemble
from spanlane.runs.prices import Prices, load_bundled
from test_export import records_in

NOW = datetime(2027, 1, 1, 12, tzinfo=UTC)
START = (int(NOW.timestamp()) * 10**9 - ZERO) // 10**6


def call(model, counts, at=0, provider=None, more=None, scope="app", inside=()):
    said = {"gen_ai.request.model": model} | ({"gen_ai.provider.name": provider} if provider else {})
    said |= {f"gen_ai.usage.{name}": number for name, number in counts.items()} | (more or {})
    return chat(START + at, START + at + 1, *inside, tokens=None, attributes=said, scope=scope)


def generation(model, usage):
    said = {"type": "generation", "model.name": model, "usage_details": usage}
    return step("model", START, START + 1, attributes={f"langfuse.observation.{k}": v for k, v in said.items()})


def assembled(*steps, prices=PRICES):
    return assemble(TRACE, "", spans_of(step("job", START, START + 100, *steps)), prices)


def tokens(*steps):
    run = assembled(*steps).run
    return run.input_tokens, run.cached_input_tokens, run.output_tokens


def cost(*steps, prices=PRICES):
    """In millionths of a dollar."""
    run = assembled(*steps, prices=prices).run
    return None if run.cost_usd is None else round(run.cost_usd * 1e6, 1), run.cost_source, run.unpriced_calls


def io(sent, received, **more):
    return {"input_tokens": sent, "output_tokens": received} | more


@pytest.mark.parametrize(
    ("usage", "right"),
    [
        (
            {"input": 0, "output": 0, "total": 3500, "input_flex": 952, "input_flex_cache_read": 2048}
            | {"output_flex": 200, "output_flex_reasoning": 300},
            (3000, 2048, 500),
        ),
        (
            {
                "input": 900,
                "output": 70,
                "input_priority": 600,
                "input_priority_cache_read": 300,
                "output_priority": 70,
            },
            (900, 300, 70),
        ),
        ({"input": 5, "input_audio": 40, "input_novel": 7, "output": 1, "output_audio": 9}, (52, None, 10)),
        (
            {
                "input": 0,
                "input_cache_creation": 800,
                "input_ephemeral_5m_input_tokens": 800,
                "output": 5,
                "total": 817,
            },
            (812, None, 5),
        ),
        ({"input": 12, "cache_read_input_tokens": 8, "output": 3}, (20, 8, 3)),
        ({"input": 30, "output": 4, "thoughts_token_count": 60, "total": 94}, (30, None, 64)),
        ({"input_tokens": 50, "cache_read_input_tokens": 20, "output_tokens": 3}, (70, 20, 3)),
        ({"prompt_tokens": 50, "prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens": 3}, (50, 20, 3)),
    ],
)
def test_an_object_of_counts_is_put_together(usage, right):
    assert tokens(generation("gpt-5", usage)) == right


def test_input_that_leaves_out_the_cache_is_known_by_its_sender_or_its_total():
    counts = io(3000, 100) | {"cache_read.input_tokens": 2000}
    assert tokens(call("m", counts)) == (3000, 2000, 100)
    assert tokens(call("m", counts | {"total_tokens": 3100})) == (3000, 2000, 100)
    assert tokens(call("m", counts | {"total_tokens": 5100})) == (5000, 2000, 100)
    for scope in ("opentelemetry.instrumentation.botocore.bedrock-runtime", "opentelemetry.instrumentation.bedrock"):
        assert tokens(call("m", counts, scope=scope)) == (5000, 2000, 100)


def test_thinking_that_shows_only_in_the_total_is_output():
    counts = io(100, 60, total_tokens=1060)
    assert cost(call("gemini-2.5-flash", counts, provider="gcp.gen_ai")) == (2430, "estimated", 0)
    assert tokens(call("other", counts)) == (100, None, 60)
    assert tokens(call("other", counts | {"reasoning_tokens": 900})) == (100, None, 960)
    assert tokens(call("gemini-2.5-flash", io(100, 960, total_tokens=1060, reasoning_tokens=900))) == (100, None, 960)


def test_running_totals_are_taken_apart_only_within_a_tool_loop():
    def spring(sent, received, at):
        return call("gpt-4o-mini", io(sent, received), at, scope="org.springframework.boot")

    def inputs(*steps):
        return [each.input_tokens for each in assembled(*steps).steps if each.kind == "llm"]

    first, second = tool("hours", START + 2, START + 3), tool("hours", START + 6, START + 7)
    assert inputs(spring(100, 20, 0), first, spring(250, 50, 4), second, spring(450, 60, 8)) == [100, 150, 200]
    assert inputs(spring(100, 20, 0), spring(250, 50, 4)) == [100, 250]
    assert inputs(spring(100, 20, 0), first, spring(150, 30, 4)) == [100, 150]
    assert inputs(call("m", io(100, 20)), first, call("m", io(250, 50), 4)) == [100, 250]


def test_audio_and_long_lived_cache_have_their_own_rates():
    assert cost(call("gpt-realtime", io(1200, 600, input_audio_tokens=1000, output_audio_tokens=500)))[0] == 66400
    usage = io(0, 0, cache_read_input_tokens=0, cache_creation_input_tokens=1000)
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 600}
    assert cost(generation("claude-haiku-4-5", usage))[0] == 400 * 1.25 + 600 * 2
    assert cost(call("whisper-1", {"audio_seconds": 30.0})) == (3000, "estimated", 0)


def test_a_tier_has_its_own_price_or_none():
    def served(tier, provider="openai"):
        return cost(call("gpt-5", io(1000, 500), provider=provider, more={"openai.response.service_tier": tier}))

    assert [served(tier)[0] for tier in ("default", "priority", "flex")] == [6250, 12500, 3125]
    assert served("scale") == served("priority", "azure") == (None, "unknown", 1)
    assert cost(generation("gpt-5", {"input": 0, "output": 0, "input_flex": 1000, "output_flex": 500}))[0] == 3125


@pytest.mark.parametrize(
    "unpriced",
    [
        call("deepseek-r1", io(40, 20), provider="ollama"),
        call("deepseek-r1:8b", io(40, 20), provider="openai"),
        call("hosted_vllm/deepseek-chat", io(40, 20)),
        call("whisper-1", io(40, 20)),
        call("tts-1", io(40, 0)),
        call("house-ears", {"audio_seconds": 3.5}),
        call("gpt-realtime", io(1200, 600)),
        call("gpt-realtime", io(1200, 0, input_audio_tokens=900, input_cached_tokens=600)),
    ],
)
def test_a_cost_that_cannot_be_known_is_counted_as_unpriced(unpriced):
    assert cost(unpriced) == (None, "unknown", 1)


def test_a_bill_beats_an_estimate_and_a_senders_estimate_is_no_bill():
    counts = io(1000, 0, total_cost=0.0026, cost=0.0026)
    billed = call("gpt-4o-mini", counts, scope="openrouter")
    assert cost(billed) == (2600, "billed", 0)
    assert cost(call("gpt-4o-mini", counts)) == (150, "estimated", 0)
    assert cost(billed, call("gpt-4o-mini", counts, 5), call("house", counts, 9)) == (2750, "mixed", 1)
    assert cost(call("gpt-4o-mini", counts, scope="openrouter", inside=[call("gpt-4o-mini", io(1000, 0))]))[0] == 2600
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "cost": 0.001}
    assert cost(generation("gpt-4o-mini", usage))[0] == 150
    assert cost(generation("gpt-4o-mini", usage | {"is_byok": False})) == (1000, "billed", 0)
    for nonsense in ("NaN", "-1", "1e999"):
        assert cost(call("gpt-4o-mini", counts | {"total_cost": nonsense}, scope="openrouter"))[0] == 150


def test_own_prices_for_tiers_sizes_and_units(tmp_path):
    (tmp_path / "p").write_text("""
- {model: "house:8b", input: 1, output: 2, audio_input: 10}
- {model: "house:8b", above: 1000, input: 3, output: 4}
- {model: "house:8b", tier: Priority, input: 5, output: 6}
- {model: ears, audio_hour: 3.6}
""")
    prices = Prices(read_prices(tmp_path / "p"))
    assert cost(call("house:8b", io(1000, 10, input_audio_tokens=100)), prices=prices) == (1920, "price_file", 0)
    assert cost(call("house:8b", io(1001, 10)), prices=prices)[0] == 3043
    for tier, right in ("priority", 560), ("flex", None):
        assert (
            cost(call("house:8b", io(100, 10), more={"openai.response.service_tier": tier}), prices=prices)[0] == right
        )
    assert cost(call("ears", {"audio_seconds": 2.5}), prices=prices)[0] == 2500


def random_counts(rng):
    def some():
        return rng.choice([0, rng.randrange(3000), rng.randrange(60_000)])

    units = {name: some() for name in ("cache_audio_read_tokens", "cache_image_read_tokens", "cache_write_1h_tokens")}
    units |= {f"input_{kind}_tokens": units[f"cache_{kind}_read_tokens"] + some() for kind in ("audio", "image")}
    outputs = {f"output_{kind}_tokens": some() for kind in ("audio", "image", "video", "reasoning")}
    units |= outputs | {"input_video_tokens": some(), "input_characters": some()}
    units |= {"audio_seconds": some() / 1000, "web_searches": rng.randrange(3)}
    cached_text, written = some(), units["cache_write_1h_tokens"] + some()
    read = cached_text + units["cache_audio_read_tokens"] + units["cache_image_read_tokens"]
    sent = sum(units[f"input_{kind}_tokens"] for kind in ("audio", "image", "video")) + cached_text + written
    sent += rng.choice([some(), 300_000])
    return sent, sum(outputs.values()) + some(), read, written, units


def test_every_bundled_model_costs_what_genai_prices_says():
    rng, snapshot, prices = random.Random(13), load_bundled(), Prices()
    compared = unknown = 0
    for provider in snapshot.providers:
        for listed in provider.models:
            if provider.find_model(listed.id) is not listed:
                continue
            tiers = [
                variant.when
                for variant in listed.price_variants or ()
                if variant.when.keys() <= {"service_tier", "processing", "speed"}
            ]
            for context in [{}, *tiers]:
                sent, received, read, written, units = random_counts(rng)
                minute = int(NOW.timestamp()) // 60 - rng.randrange(1440 if context else 10**6)
                theirs = LibraryUsage(
                    input_tokens=sent,
                    output_tokens=received,
                    cache_read_tokens=read,
                    cache_write_tokens=written,
                    input_audio_seconds=units["audio_seconds"],
                    **units,
                )
                moment = datetime.fromtimestamp(minute * 60, UTC)
                right = listed.calc_price(theirs, provider, genai_request_timestamp=moment, price_context=context)
                usage = Usage(sent, received, read, written, tuple(units.items()), next(iter(context.values()), None))
                ours, _ = prices.cost(
                    Facts("", "", "", model=listed.id, provider=provider.id), usage, minute * 60 * 10**9
                )
                if ours is None:
                    unknown += 1
                else:
                    compared += 1
                    assert ours == pytest.approx(float(right.total_price), abs=1e-9), (provider.id, listed.id, context)
    assert unknown < compared / 50


def mixed_run():
    priority = {"openai.response.service_tier": "priority"}
    calls = [
        call("gpt-4o-mini", io(1000, 0, total_cost=0.5), scope="openrouter"),
        call("gpt-5", io(1000, 500), 5, more=priority),
        call("gpt-realtime", io(1200, 600, input_audio_tokens=1000, output_audio_tokens=500), 10),
        call("house-ears", {"audio_seconds": 3.5}, 15),
    ]
    return step("job", START, START + 100, *calls)


def test_a_redacted_export_costs_the_same():
    records = prepare(json.dumps(request(mixed_run())).encode(), "traces", True, "")[0].records
    spans = list(map(normalize, records))
    redaction = Redaction(assemble(TRACE, "", spans, PRICES), spans, records)
    exported = records_in(b"".join(document(redaction.spans(records), redaction.logs())))
    again = assemble(TRACE, "", map(normalize, exported), PRICES).run
    assert (again.cost_usd, again.cost_source, again.unpriced_calls) == (0.5789, "mixed", 1)
