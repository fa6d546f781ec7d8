"""The pytest plugin, as a project of its own sees it. Every address here is a loopback server of the test's."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from datetime import UTC, datetime
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from spanlane.analysis.recording import RecordedCall, RecordedTool, Recording
from spanlane.rerun import paste, saved
from test_live_frameworks import offline  # noqa: F401

ROOT = Path(__file__).parents[2]
PROJECT = Path(__file__).parents[1] / "support/plugin_project.py"


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def recording(calls, tools=(), lacks=()):
    return Recording(
        "a" * 32, "shop", datetime(2026, 1, 5, tzinfo=UTC), "Hi", None, "ok", calls, [*tools], [], [*lacks]
    )


ASKED = [said("system", "Be brief."), said("user", "Hi")]
GREETING = recording([RecordedCall("1" * 16, "desk", request=ASKED, reply=[said("assistant", "Hello.")])])
CALL = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "pay", "arguments": {"order": "A"}}]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "paid"}]}
PAYMENT = recording(
    [
        RecordedCall("1" * 16, "desk", request=ASKED, reply=[CALL]),
        RecordedCall("2" * 16, "desk", request=[*ASKED, CALL, RESULT], reply=[said("assistant", "Paid.")]),
    ],
    [RecordedTool("c1", "pay", {"order": "A"}, "paid")],
)


ALONE = "--disable-plugin-autoload", "-p", "spanlane"


def run_pytest(python, folder, *flags):
    """What each test failed with, or None."""
    command = [*python, "-m", "pytest", "--strict-markers", "--junitxml=report.xml", *flags]
    done = subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert done.returncode in (0, 1) and (folder / "report.xml").exists(), done.stdout + done.stderr
    return {
        case.get("name"): "\n".join(f"{each.get('message')}\n{each.text}" for each in case) or None
        for case in ElementTree.parse(folder / "report.xml").iter("testcase")
    }


@pytest.fixture(scope="module")
def results(tmp_path_factory, offline):  # noqa: F811
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(PROJECT, folder / "test_project.py")
    saved.save(GREETING, folder / "greeting.json")
    saved.save(PAYMENT, folder / "payment.json")
    saved.save(recording([], lacks=["Turn content on."]), folder / "empty.json")
    (folder / "other.json").write_text("{}")
    pasted = paste.test_to_paste(PAYMENT, "payment.json").replace("run_your_app", "agent.run_sync")
    (folder / "test_pasted.py").write_text(f"from test_project import agent\n{pasted}")
    return run_pytest([*offline, sys.executable], folder, *ALONE)


FAILURES = {
    "test_a_changed_prompt": ["diverged at step 1111111111111111 of desk", "brief", "kind"],
    "test_a_swallowed_divergence": ["diverged", "kind"],
    "test_stopping_early": ["no request came"],
    "test_its_own_failure": ["ZeroDivisionError"],
    "test_a_blocked_connection": ["blocks the network", 'allow=["127.0.0.1:'],
    "test_a_tool_of_a_hand_written_loop": ["pay", "could not be intercepted"],
    "test_no_marker": ["@pytest.mark.spanlane"],
    "test_a_bad_marker[missing]": ["there is no file", "missing.json"],
    "test_a_bad_marker[other]": ["is not a saved run"],
    "test_a_bad_marker[empty]": ["Turn content on."],
    "test_a_bad_marker[tools]": ["not 'real'"],
    "test_a_bad_marker[allow]": ["not 'localhost'"],
    "test_a_bad_marker[keyword]": ["only tools= and allow="],
}


def test_the_tests_that_should_pass_do(results):
    others = {name: failure for name, failure in results.items() if name not in FAILURES}
    assert "test_payment" in others and len(others) > 10
    assert not any(others.values()), "\n".join(f"{name}: {failure}" for name, failure in others.items() if failure)


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_names_its_cause(results, name):
    assert [words for words in FAILURES[name] if words not in (results[name] or "")] == [], results[name]


def test_a_project_that_does_not_use_it_loads_nothing_more(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import os, sys, threading\n"
        "def test_plain():\n"
        "    loaded = {name for name in sys.modules if name.startswith(('spanlane', 'msgspec', 'httpx'))}\n"
        "    assert len(loaded) == 4 and 'spanlane.rerun.testing.plugin' in loaded\n"
        "    assert threading.active_count() == 1 and 'OPENAI_API_KEY' not in os.environ\n"
    )
    assert run_pytest([sys.executable], tmp_path, *ALONE) == {"test_plain": None}


def link_distribution(name, site):
    """Take a package and those that it needs from this environment, so that no index is asked."""
    found = distribution(name)
    for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
        if not (site / top).exists():
            (site / top).symlink_to(found.locate_file(top))
    for needed in map(Requirement, found.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            link_distribution(needed.name, site)


def test_it_works_with_only_its_own_dependencies(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    [site] = tmp_path.glob("venv/lib/python*/site-packages")
    for line in tomllib.loads((ROOT / "pytest_plugin/pyproject.toml").read_text())["project"]["dependencies"]:
        link_distribution(Requirement(line).name, site)
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT / "pytest_plugin"], check=True)
    project = tmp_path / "project"
    saved.save(GREETING, project / "greeting.json")
    (project / "test_lean.py").write_text(
        "import json, os, urllib.request, pytest\n"
        "@pytest.mark.spanlane('greeting.json')\n"
        "@pytest.mark.parametrize('prompt', ['brief', 'kind'])\n"
        "def test_lean(rerun, prompt):\n"
        "    messages = [{'role': 'system', 'content': f'Be {prompt}.'}, {'role': 'user', 'content': rerun.input}]\n"
        "    body = json.dumps({'model': 'm', 'messages': messages}).encode()\n"
        "    url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
        "    request = urllib.request.Request(url, body, {'Content-Type': 'application/json'})\n"
        "    assert b'Hello.' in urllib.request.urlopen(request).read()\n"
    )
    found = run_pytest([tmp_path / "venv/bin/python"], project)
    assert found["test_lean[brief]"] is None
    assert "diverged at step" in found["test_lean[kind]"]


@given(answer=st.text(min_size=1, max_size=60), tool=st.text(min_size=1), stem=st.text("a1 -.é\"'", min_size=1))
def test_recorded_text_stays_text_in_the_pasted_test(answer, tool, stem):
    answer = f"<{answer}>"
    call = {"role": "assistant", "parts": [CALL["parts"][0] | {"name": tool}]}
    calls = [RecordedCall("1", reply=[call]), RecordedCall("2", reply=[said("assistant", answer)])]
    code = paste.test_to_paste(recording(calls), f"{stem}.json")
    assert code.replace("\n", "").isprintable()
    texts = [node.value for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Constant)]
    assert sorted(texts) == sorted([f"{stem}.json", tool, answer])
