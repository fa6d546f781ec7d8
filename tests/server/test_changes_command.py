"""`spanlane changes`, and the terms for badly scored runs."""

import json
import re
import subprocess
import sys

import pytest
from release_runs import CANCELLING, MARKUP, send_two_releases
from serving import Server
from spans import agent, new_id, send


@pytest.fixture(scope="module")
def changes(server):
    command = [sys.executable, "-m", "spanlane", "changes", "--filter", f"app:{send_two_releases(server)}"]
    return lambda *args: subprocess.run([*command, *args], env=server.env, capture_output=True, text=True)


def test_it_prints_each_difference_with_a_filter_for_its_runs(server, changes):
    done = changes()
    lines = done.stdout.splitlines()
    said = next(n for n, line in enumerate(lines) if MARKUP in line)
    assert done.returncode == 0
    assert server.get("/api/runs", filter=lines[said + 1])["total"] == CANCELLING
    assert re.search(r"Sell hats.*\[-.*first.*-\]\{\+.*once", done.stdout)


def test_the_check_fails_only_when_things_got_worse(changes):
    worse = changes("--check", "--json")
    assert (worse.returncode, json.loads(worse.stdout)["worse"]) == (1, True)
    assert changes("--check", "--a", "-release:1", "--b", "release:1").returncode == 0
    few = changes("--check", "--a", "user:u-1", "--b", "user:u-3")
    assert (few.returncode, "too little" in few.stderr) == (0, True)
    assert changes("--check", "--b", "release:2").returncode == 1


def test_bad_scores_follow_labels_scales_and_direction(tmp_path):
    scores = {
        "star rating": [{"value": 1}, {"value": 5}],
        "toxicity": [{"value": 0.9}, {"value": 0.1}],
        "verdict": [{"label": "FAIL", "value": 1}, {"label": "pass", "value": 0}],
        "fine": [{"value": 0.6}, {"value": 0.9}],
    }
    bad, good = new_id(), new_id()
    with Server(tmp_path, "--lower-is-better", "toxicity") as server:
        send(server, [agent(bad, 1, None, "clerk"), agent(good, 1, None, "clerk")])
        server.settle()
        for name, pair in scores.items():
            for run, score in zip((bad, good), pair, strict=True):
                server.http.post(f"/api/runs/{run}/scores", json={"name": name, **score}).raise_for_status()
        terms = server.get("/api/bad-scores")["terms"]
        assert terms == ['score."star rating"<3', "score.toxicity>0.5", "score.verdict:FAIL"]
        for term in terms:
            assert [run["id"] for run in server.get("/api/runs", filter=term)["runs"]] == [bad]
        assert server.get("/api/bad-scores", filter="app:other")["terms"] == []
