"""`spanlane problems`, and the problems in other commands."""

import json
import subprocess
import sys

import pytest
from problem_runs import MARKUP, bring_back, send_two_problems


@pytest.fixture
def cli(server):
    def run(*args, code=0):
        done = subprocess.run([sys.executable, "-m", "spanlane", *args], env=server.env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return run


def test_the_list_leads_to_examples_and_runs(cli, server):
    app = send_two_problems(server)
    _, locked, template = cli("problems", f"app:{app}", "-release:1.0").splitlines()
    problem_id, state, runs, users = locked.split()[:4]
    assert (state, runs, users) == ("open", "3", "3") and "is locked" in locked and "notify" in template
    assert MARKUP in cli("problems", "show", template.split()[0])

    shown = cli("problems", "show", problem_id[:8])
    assert "in release 2.0" in shown and "order 4102 is locked" in shown
    run_id = shown.splitlines()[-1].split()[0]
    assert f"Problem {problem_id}  refund" in cli("show", run_id)
    assert f"{problem_id}  refund" in cli("stats", f"app:{app}", "--by", "problem")


def test_states_are_changed_and_listed(cli, server):
    app = send_two_problems(server)

    def states(*flags):
        return {
            each["id"]: each["state"]
            for each in json.loads(cli("problems", f"app:{app}", "--json", *flags))["problems"]
        }

    locked, template = states()
    assert "000000000000" in cli("problems", "ignore", template, "000000000000", code=1)
    cli("problems", "resolve", f"problem:{locked}")
    assert states() == {template: "open"}
    cli("problems", "ignore", template[:8])
    bring_back(server, app)
    assert states("--state", "all") == {locked: "regressed", template: "ignored"}
    reopened = json.loads(cli("problems", "reopen", locked, template, "--json"))["problems"]
    assert [each["state"] for each in reopened] == ["open", "open"]


def test_bad_input_is_named(cli):
    assert "Did you mean release?" in cli("problems", "relase:1", code=1)
    assert "there is no option --stat" in cli("problems", "--stat", "open", code=2)
    assert "give an id in hex" in cli("problems", "show", "../keys", code=2)
