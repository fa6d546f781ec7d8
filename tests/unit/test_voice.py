"""The recordings of LiveKit and Pipecat have no sound, so their spans for hearing and speaking are sketched."""

import pytest
from sketch import Sketch, chat, step


def speech(name, start, scope, model, **more):
    attributes = {"gen_ai.provider.name": "vendor", "gen_ai.request.model": model}
    return step(name, start, start + 10, attributes=attributes | more, scope=scope)


TURNS = {
    "livekit": (
        speech("user_turn", 0, "livekit-agents", "nova-3", **{"lk.pii.user_transcript": "Hello"}),
        speech("tts_node", 50, "livekit-agents", "sonic-2", **{"lk.response.ttfb": 0.1}),
    ),
    "pipecat": (
        speech("stt", 0, "pipecat", "nova-3", **{"gen_ai.operation.name": "stt", "transcript": "Hello"}),
        speech("tts", 50, "pipecat", "sonic-2", **{"gen_ai.operation.name": "tts", "gen_ai.output.type": "speech"}),
    ),
}


@pytest.mark.parametrize("sender", TURNS)
def test_hearing_and_speaking_are_no_model_calls(sender):
    run = Sketch(step("turn", 0, 70, *TURNS[sender], chat(20, 40))).run
    assert (run["llm_calls"], run["models"]) == (1, ["gpt-4o-mini"])
