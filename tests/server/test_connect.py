"""The snippets that connect an agent, run as they are printed, against a scripted model and a real server."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile

import pytest
import snippets
from frameworks import tunnel
from serving import Server
from test_live_frameworks import FRAMEWORKS, offline  # noqa: F401

SENDERS = {sender["name"]: sender["parts"] for sender in snippets.senders()}
README = snippets.parts((snippets.ROOT / "README.md").read_text(encoding="utf-8"))
# What the reader's program has already.
PROGRAMS = {
    "OpenAI Agents": "from agents import Agent, Runner; agent = Agent(name='support', model='gpt-4o-mini')",
    "LangGraph and LangChain": "from langchain.agents import create_agent; agent = create_agent('openai:gpt-4o-mini')",
    "Pydantic AI": "from pydantic_ai import Agent; agent = Agent('openai:gpt-4o-mini')",
    "Your own loop": "from openai import OpenAI; client = OpenAI()",
}
# This runs in the namespace: it starts the model, and then the script with the address that leads to the server.
LAUNCHER = """
import os, subprocess, sys, tunnel
from mock_provider import MockProvider
url = tunnel.entrance("otlp")
with MockProvider() as model:
    script = sys.argv[1].replace("http://localhost:4318", url)
    subprocess.run(["sh", "-ec", script], env=os.environ | model.environment, check=True)
"""


def code(parts, language):
    return "\n".join(part["text"] for part in parts if part["language"] == language)


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("connect")) as server:
        yield server


def run_snippet(parts, program, server, prefix, python=sys.executable):
    """Returns the runs that the snippet made."""
    before = {run["id"] for run in server.get("/api/runs")["runs"]}
    exports = re.findall(r"^export .*", code(parts, "sh"), re.M)
    script = "\n".join([*exports, shlex.join([python, "-c", f"{program}\n{code(parts, 'python')}"])])
    telemetry_off = dict(line.split("=") for line in (FRAMEWORKS / "quiet.env").read_text().split())
    paths = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{FRAMEWORKS}:{snippets.ROOT / 'tests/support'}"}
    with tempfile.TemporaryDirectory() as folder, tunnel.exit_to(server.port, f"{folder}/otlp"):
        command = [*prefix, sys.executable, "-c", LAUNCHER, script]
        subprocess.run(command, env=paths | telemetry_off, cwd=folder, check=True, timeout=200)
    server.settle()
    return [run for run in server.get("/api/runs")["runs"] if run["id"] not in before]


def assert_whole(run):
    assert (run["app"], run["release"], run["session_id"], run["user_id"]) == ("shop", "1.4.0", "s-1", "ada")
    assert (run["status"], run["llm_calls"], run["input_tokens"]) == ("ok", 1, 1000)
    assert (run["input_summary"], run["output_summary"]) == ("Where is my order?", "Live answer.")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_snippet_makes_one_run_that_lacks_nothing(name, own_server, offline):  # noqa: F811
    [run] = run_snippet(SENDERS[name], PROGRAMS[name], own_server, offline)
    assert_whole(run)


def test_the_readme_has_a_tested_snippet():
    def statements(parts):
        lines = f"{code(parts, 'sh')}\n{code(parts, 'python')}".splitlines()
        return {line for line in lines if line.startswith("export ")} | set(code(parts, "python").splitlines())

    assert statements(README) == statements(SENDERS["Pydantic AI"])


def test_the_inspector_has_the_snippets_of_the_manual():
    assert json.loads(snippets.PACKAGED.read_text(encoding="utf-8")) == snippets.senders(), "Run `make snippets`."


@pytest.mark.parametrize("name", SENDERS)
def test_a_snippet_installs_only_packages_that_were_recorded(name):
    recordings = snippets.ROOT / "tests/recordings"
    recorded = {
        *(
            line.partition("==")[0]
            for path in recordings.glob("*/requirements.txt")
            for line in path.read_text().split()
        ),
        *(name for path in recordings.glob("*/package.json") for name in json.loads(path.read_text())["dependencies"]),
    }
    assert set(" ".join(re.findall(r"^(?:pip|npm) install (.*)", code(SENDERS[name], "sh"), re.M)).split()) <= recorded


@pytest.mark.parametrize("name", ["Claude Code", "Codex", "Gemini CLI"])
def test_a_coding_agent_was_recorded_with_the_settings_of_its_snippet(name):
    program = (FRAMEWORKS / name.lower().replace(" ", "-") / "program.py").read_text(encoding="utf-8")
    settings = re.findall(r"([\w.-]+) ?=", code(SENDERS[name], "sh") + code(SENDERS[name], "toml"))
    assert settings and [setting for setting in settings if setting not in program] == []
