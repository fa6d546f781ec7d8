"""The tests of a project that uses the pytest plugin. test_pytest_plugin.py runs them, and knows which must fail."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import httpx
import openai
import pytest
from agents.tracing import trace
from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

heard, paid = [], []


class Elsewhere(BaseHTTPRequestHandler):
    """This plays the real provider, and any other service."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        heard.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_POST = do_GET


server = ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere)
threading.Thread(target=server.serve_forever, daemon=True).start()
PORT = server.server_port
URL = f"http://127.0.0.1:{PORT}"

# As in many apps, these are made on import, and here there is no key.
client = openai.OpenAI(base_url=URL)
pooled = httpx.Client()
pooled.get(URL)
provider = OpenAIProvider(openai_client=openai.AsyncOpenAI(base_url=URL))
agent = Agent(OpenAIChatModel("m", provider=provider), instructions="Be brief.")
greeting = pytest.mark.spanlane("greeting.json")


@agent.tool_plain
def pay(order: str) -> str:
    paid.append(order)
    return "paid"


@pytest.fixture(autouse=True)
def forget():
    heard.clear()
    paid.clear()


def ask(client=client, prompt="Be brief.", **options):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "Hi"}]
    return client.chat.completions.create(model="m", messages=messages, **options)


@greeting
def test_a_client_made_on_import(rerun):
    assert rerun.answer is None
    assert ask().choices[0].message.content == rerun.answer == "Hello."
    assert (rerun.input, heard) == ("Hi", [])


@greeting
def test_a_stream_from_a_client_made_in_the_test():
    chunks = ask(openai.OpenAI(), stream=True)
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == "Hello."


@greeting
def test_anthropic_behind_a_proxy():
    proxied = anthropic.Anthropic(base_url=URL, http_client=anthropic.DefaultHttpxClient(proxy=URL))
    messages = [{"role": "user", "content": "Hi"}]
    assert proxied.messages.create(model="m", max_tokens=9, system="Be brief.", messages=messages).content[0].text
    assert heard == []


@greeting
def test_a_child_process():
    code = "import openai, os\nopenai.responses.create(model='m', instructions='Be brief.', input=os.environ[%r])"
    subprocess.run([sys.executable, "-c", code % "SPANLANE_RERUN_INPUT"], check=True)


@pytest.mark.spanlane("payment.json")
def test_tools_are_recorded(rerun):
    assert agent.run_sync(rerun.input).output == "Paid."
    assert (rerun.tool_calls, paid) == ([("pay", {"order": "A"})], [])


@pytest.mark.spanlane("payment.json", tools="live")
def test_tools_may_be_live(rerun):
    agent.run_sync(rerun.input)
    assert paid == ["A"]


@pytest.mark.spanlane("greeting.json", tools="live")
def test_no_trace_is_queued_for_openai():
    processor = BatchTraceProcessor(BackendSpanExporter(endpoint=URL))
    processor.on_trace_start(trace("rerun"))
    assert processor._worker_thread is None
    ask()


@greeting
@pytest.mark.parametrize(
    "reach",
    [
        lambda: socket.create_connection(("localhost", PORT)),
        lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", PORT)),
        lambda: asyncio.run(asyncio.open_connection("127.0.0.1", PORT)),
        lambda: urllib.request.urlopen(URL),
        lambda: pooled.get(URL),
    ],
)
def test_other_connections_are_blocked(reach):
    with pytest.raises(OSError, match="blocks the network"):
        reach()
    ask()
    assert heard == []


@pytest.mark.spanlane("greeting.json", allow=[f"localhost:{PORT}"])
def test_an_allowed_address():
    urllib.request.urlopen(f"{URL}/a")
    pooled.get(f"{URL}/b")
    ask(openai.OpenAI())
    assert heard == ["/a", "/b"]


def test_other_tests_keep_their_settings():
    assert not [name for name in os.environ if name.startswith(("OPENAI", "ANTHROPIC", "SPANLANE", "PYTHONPATH"))]
    ask()
    assert heard == ["/chat/completions"]


@greeting
def test_a_changed_prompt():
    ask(prompt="Be kind.")


@greeting
def test_a_swallowed_divergence():
    with contextlib.suppress(openai.BadRequestError):
        ask(prompt="Be kind.")


@greeting
def test_stopping_early():
    pass


@greeting
def test_its_own_failure():
    raise ZeroDivisionError


@greeting
def test_a_blocked_connection():
    pooled.get(URL)


@pytest.mark.spanlane("payment.json")
def test_a_tool_of_a_hand_written_loop():
    ask()


def test_no_marker(rerun):
    pass


BAD_MARKERS = {
    "missing": pytest.mark.spanlane("missing.json"),
    "other": pytest.mark.spanlane("other.json"),
    "empty": pytest.mark.spanlane("empty.json"),
    "tools": pytest.mark.spanlane("greeting.json", tools="real"),
    "allow": pytest.mark.spanlane("greeting.json", allow="localhost"),
    "keyword": pytest.mark.spanlane("greeting.json", tool="live"),
}


@pytest.mark.parametrize("_", [pytest.param(None, marks=mark, id=name) for name, mark in BAD_MARKERS.items()])
def test_a_bad_marker(_):
    pass
