"""What the recordings of LiteLLM and Haystack don't reach, and the reprs that LiteLLM and DSPy send."""

import random

import pytest
from sketch import Sketch, chat, step
from spanlane.normalize.reprs import MAX_LENGTH, read_repr


def raw_request(start, end, **fields):
    attributes = {f"llm.openai.{name}": value if type(value) is str else repr(value) for name, value in fields.items()}
    return step("raw_gen_ai_request", start, end, attributes=attributes, scope="litellm")


def raw_chat(start, end, response_id, tokens):
    asked = [{"role": "user", "content": "Hello"}]
    usage = {"prompt_tokens": tokens, "completion_tokens": 1}
    return raw_request(start, end, model="gpt-4o-mini", id=response_id, messages=asked, usage=usage)


def test_a_callers_span_alone_says_that_earlier_calls_may_be_lost():
    run = Sketch(chat(0, 9, attributes={"litellm.call_id": "a"})).run
    assert run["llm_calls"] == 1
    assert "overwritten_calls" in [finding["kind"] for finding in run["findings"]]


def test_an_error_left_on_the_callers_span_does_not_fail_a_run_that_recovered():
    attributes = {"litellm.call_id": "a", "gen_ai.response.id": "r2", "error.type": "RateLimitError"}
    events = [("exception", {"exception.type": "litellm.RateLimitError"})]
    run = Sketch(
        chat(0, 9, raw_chat(1, 2, "r1", 7), raw_chat(5, 6, "r2", 10), attributes=attributes, events=events)
    ).run
    assert (run["status"], run["llm_calls"], run["input_tokens"]) == ("ok", 2, 17)


def test_raw_requests_for_vectors_and_speech_are_no_chats():
    vectors = raw_request(1, 2, model="e", input=["a"], data=[{"embedding": [0.5]}], usage={"prompt_tokens": 3})
    speech = raw_request(3, 4, model="tts-1", input="Hello", voice="alloy")
    assert [each["kind"] for each in Sketch(step("app", 0, 9, vectors, speech)).steps] == ["step", "embedding", "step"]


@pytest.mark.parametrize(
    ("name", "returns", "kind"),
    [
        ("OpenAIGenerator", "replies", "llm"),
        ("ReportGenerator", "report", "step"),
        ("OpenAITextEmbedder", "embedding", "embedding"),
        ("QdrantEmbeddingRetriever", "documents", "retrieval"),
    ],
)
def test_a_haystack_component_is_known_by_its_class_and_outputs(name, returns, kind):
    attributes = {"haystack.component.type": name, "haystack.component.output_spec": {returns: {}}}
    assert Sketch(step("haystack.component.run", 0, 1, attributes=attributes)).steps[0]["kind"] == kind


def test_a_repr_reads_back_as_its_value():
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(rng.choices("<>'\"\\\n a=(雪", k=rng.randrange(12)))
        value = {text: [text, None, True, -rng.randrange(9), {"n": rng.random()}]}
        assert read_repr(repr(value)) == value


def test_an_object_is_its_keywords_and_nothing_is_run():
    assert read_repr("Reply(text='a <b>', data=<dict: 2 keys>, at=exit())") == {"text": "a <b>", "data": None, "at": {}}
    assert read_repr("[{'cut': 'sho") is read_repr("[" * 5000) is read_repr(repr("a" * MAX_LENGTH)) is None
