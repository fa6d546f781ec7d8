"""OpenAI's JavaScript client reads back every recorded reply from the stand-in model."""

import json
import subprocess
from pathlib import Path

import pytest
from recorded_replies import every_reply, expected
from serving import clean_environment
from spanlane.rerun.stand_in import StandIn


@pytest.mark.parametrize("form", ["plain", "streamed"])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_client_reads_back_every_reply(api, form):
    recording = every_reply()
    with StandIn() as stand_in:
        stand_in.use(recording)
        command = ["node", Path(__file__).with_name("openai_client.mjs"), api, form, str(len(recording.calls))]
        done = subprocess.run(command, env=clean_environment(**stand_in.environment()), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == [expected(call) for call in recording.calls]
    assert stand_in.requests == len(recording.calls)
