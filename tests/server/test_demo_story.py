"""The demo's story can be read back from what it sends."""

import subprocess
import sys

from serving import Server
from spanlane.demo.story import AFTER, APP, BEFORE, COSTLY_USER


def test_the_second_release_fails_more_scores_lower_and_has_a_costly_user(tmp_path):
    with Server(tmp_path) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True)
        server.settle()
        runs = server.get("/api/runs", app=APP, limit=1000)["runs"]
        poor = {run["id"] for run in server.get("/api/runs", score="helpful", score_max=0.7, limit=1000)["runs"]}
        tagged = server.get("/api/runs", filter="tag:bulk meta.plan:free", limit=1000)["runs"]
        changes, worst = server.get("/api/changes"), server.get("/api/problems")["problems"][0]
        edited = {each["agent"] for each in server.get("/api/prompts")["agents"] if len(each["versions"]) > 1}
    assert (changes["releases"], worst["first_release"]) == ([BEFORE, AFTER], AFTER)
    assert worst["term"] in {each["term"] for each in changes["differences"] if each["worse"]}
    assert {"score.helpful", "cost"} <= {each["field"] for each in changes["differences"]}
    assert {each["agent"] for each in changes["prompts"]} == {"concierge"} <= edited
    assert {run["user_id"] for run in tagged} == {COSTLY_USER}
    prompts = {(run["release"], run["prompts"]["concierge"]) for run in runs}
    assert len(prompts) == len({version for _, version in prompts}) == 2
    release = {run["id"]: run["release"] for run in runs}
    assert [release[run["id"]] for run in (runs[-1], runs[0])] == [BEFORE, AFTER]
    failed = [run["id"] for run in runs if run["status"] == "error"]
    assert len(failed) >= 10
    assert {release[run] for run in failed} == {release[run] for run in poor} == {AFTER}
    costly = [run["cost_usd"] for run in runs if run["user_id"] == COSTLY_USER]
    assert len(costly) < len(runs) / 5 and sum(costly) > sum(run["cost_usd"] for run in runs) / 2
