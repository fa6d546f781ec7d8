"""The dashboards' views of releases, prompts, problems and users, against the inspector's API."""

import html
import re
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime

import pytest
from grafana_queries import all_queries
from pytest import approx
from release_story import APP, NEW, OLD, SPENDER, send_scored, send_story
from serving import Server

NOT_TESTS = "-environment:skill-test"
CHOICES = [{}, {"app": APP}, {"release": NEW}, {"environment": "skill-test"}]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("figures")) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True)
        send_story(server)
        server.settle()
        yield server


def rows(server, name, start=0, end=2**32 - 1, **chosen):
    [query] = [query for query in all_queries("", start, end, **chosen) if re.match(name, query.name)]
    return server.sql(query.sql)


def as_filter(chosen):
    terms = ['{}:"{}"'.format(name, re.sub(r'["\\]', r"\\\g<0>", text)) for name, text in chosen.items()]
    return " ".join(terms if "environment" in chosen else [*terms, NOT_TESTS])


def groups(server, by, chosen):
    found = server.get("/api/stats", by=by, filter=as_filter(chosen), limit=1000)["groups"]
    return {group["key"]: group for group in found}


def linked(server, row):
    """The totals of the runs that a row's link opens."""
    return server.get("/api/stats", filter=row["link_filter"])["totals"]


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize("chosen", CHOICES)
@pytest.mark.parametrize(("panel", "by"), [("Releases", "release"), ("Prompt versions", "prompt")])
def test_versions_have_the_inspectors_figures(store, panel, by, chosen):
    shown = rows(store, f"releases: {panel}", **chosen)
    expected = {
        (app, key): group
        for app in groups(store, "app", chosen)
        for key, group in groups(store, by, chosen | {"app": app}).items()
        if key or by == "release"
    }
    assert shown and {(row["App"], row[by.title()]) for row in shown} == set(expected)
    names = {"Runs": "runs", "Failed": "failed", "Users": "users", "Cost": "cost_usd", "p50": "p50_ms", "p95": "p95_ms"}
    for row in shown:
        group = expected[row["App"], row[by.title()]]
        assert [row[name] for name in names] == approx([group[name] for name in names.values()])
        assert (row["Failure rate"], row["Unpriced calls"]) == (
            group["failed"] / group["runs"],
            group["unpriced_calls"],
        )
        assert row.get("Agents", "") == ", ".join(group.get("agents") or ())
        assert linked(store, row)["runs"] == row["Runs"]


@pytest.mark.parametrize("chosen", CHOICES)
@pytest.mark.parametrize("by", ["release", "prompt"])
def test_scores_have_the_inspectors_means(store, by, chosen):
    shown = rows(store, f"releases: Scores by {by}", **chosen)
    expected = {
        (app, key, name): mean
        for app in groups(store, "app", chosen)
        for key, group in groups(store, by, chosen | {"app": app}).items()
        for name, mean in group["scores"].items()
        if key or by == "release"
    }
    assert shown and {(row["App"], row[by.title()], row["Score"]): row["Mean"] for row in shown} == approx(expected)


def test_runs_by_release_add_up(store):
    counts = Counter()
    for row in rows(store, "releases: Runs by release", app=APP):
        counts[row["link_release"]] += row["value"]
    assert counts == {key or "__all__": group["runs"] for key, group in groups(store, "release", {"app": APP}).items()}


def test_a_release_is_marked_where_it_began_and_its_name_stays_text(store):
    began = {key: moment(group["first_seen"]) for key, group in groups(store, "release", {"app": APP}).items() if key}
    marks = rows(store, "overview: annotation", app=APP)
    assert {html.unescape(mark["text"]): moment(mark["time"]) for mark in marks} == {
        f"{APP} {release}": start for release, start in began.items()
    }
    assert not any("<" in mark["text"] for mark in marks)
    during_the_old = int(began[OLD].timestamp()) + 120
    assert [html.unescape(m["text"]) for m in rows(store, "overview: annotation", during_the_old, app=APP)] == [
        f"{APP} {NEW}"
    ]


@pytest.mark.parametrize("chosen", [*CHOICES, {"agent": "clerk", "status": "error"}])
def test_top_problems_are_the_inspectors(store, chosen):
    shown = rows(store, "overview: Top problems", **chosen)
    expected = store.get("/api/problems", filter=as_filter(chosen), state="open,regressed", limit=20)["problems"]
    names = {"link_problem": "id", "Problem": "title", "App": "app", "State": "state", "First release": "first_release"}
    names |= {"Runs": "runs", "Failed": "failed", "Users": "users"}
    assert shown and [[row[n] for n in names] for row in shown] == [[p[n] for n in names.values()] for p in expected]
    for row, problem in zip(shown, expected, strict=True):
        assert row["Cost"] == approx(problem["cost_usd"])
        assert (moment(row["First seen"]), moment(row["Last seen"])) == tuple(
            moment(problem[name]) for name in ("first_seen", "last_seen")
        )
        assert store.get(f"/api/problems/{row['link_problem']}", filter=row["link_filter"])["runs"] == row["Runs"]


@pytest.mark.parametrize("chosen", CHOICES)
def test_spend_by_user_is_the_inspectors(store, chosen):
    costs = {user: group["cost_usd"] for user, group in groups(store, "user", chosen).items() if group["cost_usd"]}
    table = [row for row in rows(store, "cost: Spend by user", **chosen) if row["Cost"]]
    assert table and {row["User"]: row["Cost"] for row in table} == approx(costs)
    assert [linked(store, row)["cost_usd"] for row in table] == approx([row["Cost"] for row in table])
    drawn = Counter()
    for row in rows(store, "cost: Spend of the top", **chosen):
        drawn[row["spender"]] += row["value"]
    assert drawn == approx({user: costs[user] for user in drawn})
    assert sorted(drawn.values()) == approx(sorted(cost for user, cost in costs.items() if user)[-10:])


def test_a_link_keeps_the_time_range(store):
    now = int(time.time())
    [row] = rows(store, "releases: Releases", now - 930, now, app=APP)
    assert linked(store, row)["runs"] == row["Runs"] < groups(store, "release", {"app": APP})[NEW]["runs"]


def test_the_release_filter_narrows_every_panel(store):
    for query in all_queries("", release="no such release"):
        if query.board not in ("run", "pipeline", "alerts") and query.kind in ("table", "timeseries"):
            assert not store.sql(query.sql) or query.title.startswith("Unused"), query.name
    [calls] = rows(store, "agents: Tools", release=NEW)
    assert (calls["Calls"], calls["Failures"]) == (13, 4)


def firing(server, rule, later=0):
    [query] = [q for q in all_queries("", 0, int(time.time()) + 1 + later) if q.title == f"spanlane-{rule}"]
    [limit] = query.owner["data"][1]["model"]["conditions"][0]["evaluator"]["params"]
    return [row for row in server.sql(query.sql) if row["app"] == APP and row["value"] > limit]


def test_a_falling_score_and_a_costly_user_fire_until_their_hour_has_passed(store):
    [fall], [spend] = firing(store, "falling-score"), firing(store, "user-spend")
    usual, recent = (12 * 0.9 + 0.8) / 13, (12 * 0.5 + 0.6) / 13
    assert (fall["score"], fall["value"]) == ("helpful", approx(1 - recent / usual))
    assert (spend["user"], spend["value"]) == (SPENDER, approx(6))
    assert not firing(store, "falling-score", 3600) and not firing(store, "user-spend", 3600)


def test_a_problem_fires_while_it_is_new_and_is_listed_until_it_is_resolved(store):
    problems = {each["id"] for each in store.get("/api/problems", filter=as_filter({"app": APP}))["problems"]}
    assert len(problems) == 2 and {row["problem"] for row in firing(store, "new-problem")} == problems
    assert not firing(store, "new-problem", 1860)
    state = f"/api/problems/{problems.pop()}/state"
    store.http.put(state, json={"state": "resolved"}).raise_for_status()
    try:
        assert {row["problem"] for row in firing(store, "new-problem")} == problems
        assert {row["link_problem"] for row in rows(store, "overview: Top problems", app=APP)} == problems
    finally:
        store.http.put(state, json={"state": "open"}).raise_for_status()


def test_a_score_for_which_lower_is_better_fires_when_it_rises(tmp_path):
    odd = "it's {odd};\n\\"
    moves = {"toxicity": (0.2, 0.3), "made up": (0, 0.5), odd: (0.8, 0.4), "helpful": (0.4, 0.8), "calm": (0, 0)}
    flags = [part for name in moves.keys() - {"helpful"} for part in ("--lower-is-better", name)]
    with Server(tmp_path, *flags) as server:
        for n in range(10):
            send_scored(server, n, 180, {name: before for name, (before, _) in moves.items()})
            send_scored(server, 10 + n, 20, {name: after for name, (_, after) in moves.items()})
        server.settle()
        assert {row["score"]: row["value"] for row in firing(server, "falling-score")} == approx(
            {"toxicity": 0.5, "made up": 1}
        )
        assert server.sql("SELECT DISTINCT name FROM scores WHERE NOT lower_is_better") == [{"name": "helpful"}]
