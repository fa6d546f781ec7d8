"""Comparing two sets of runs, through the API."""

import json
import random

import pytest
from spans import agent, event, llm, new_id, send, tool

RUNS = 200


def send_release(server, app, release, new):
    """The new release cancels orders, fails to look some up, is scored worse, and has one user who spends a lot."""
    chance, items = random.Random(release), []
    for n in range(RUNS):
        run, start = new_id(), n + 1000 * new
        user = "whale" if new and n < 3 else f"user-{chance.randrange(120)}"
        system = json.dumps([{"type": "text", "content": f"You help with orders.{' Cancel freely.' * new}"}])
        about = {"user.id": user, "metadata": json.dumps({"plan": chance.choice(["free", "pro"]), "request": run})}
        failed = {"status": {"code": 2, "message": f"Order {n} timed out"}} if new and n % 5 == 1 else {}
        tokens = (30_000 if user == "whale" else chance.randrange(800, 1200), 10)
        items += [
            agent(run, 1, None, "orders", attributes=about, start=start, end=start + 5),
            llm(run, 2, 1, tokens=tokens, attributes={"gen_ai.system_instructions": system}, start=start),
            tool(run, 3, 1, "find_order", start=start + 1, **failed),
        ]
        if new and n % 4 == 0:
            items.append(tool(run, 4, 1, "cancel_order", start=start + 3))
        bad = n % (2 if new else 10) == 0
        result = {"gen_ai.evaluation.name": "helpful", "gen_ai.evaluation.score.value": 0.0 if bad else 1.0}
        items[-1]["events"] = [event("gen_ai.evaluation.result", result, start + 2)]
    send(server, items, app=app, resource={"service.version": release})


@pytest.fixture(scope="module")
def app(server):
    name = f"shop-{new_id()[:8]}"
    send_release(server, name, "1.9.0", False)
    send_release(server, name, "2.0.0", True)
    server.settle()
    return f"app:{name}"


def by_field(changes):
    return {each["field"]: each for each in changes["differences"]}


def test_the_newest_release_is_compared_with_the_one_before_and_each_thing_is_said_once(server, app):
    changes = server.get("/api/changes", filter=app)
    assert (changes["releases"], changes["enough"], changes["worse"]) == (["1.9.0", "2.0.0"], True, True)
    assert sorted(each["field"] for each in changes["differences"]) == ["cost", "problem", "score.helpful", "tool"]
    found = by_field(changes)
    assert found["tool"]["text"].startswith("`cancel_order` is called in 25% of runs, up from none, for ")
    assert found["score.helpful"]["text"] == "The score `helpful` fell from 0.90 to 0.50."
    assert found["cost"]["text"].endswith("mostly from one user.") and found["cost"]["term"] == "user:whale"
    assert "find_order" in found["problem"]["text"]
    assert {name for name, each in found.items() if each["worse"]} == {"problem", "score.helpful"}
    assert changes["summary"][0].startswith("Since 2.0.0, ")
    [prompt] = changes["prompts"]
    added = "".join(piece["text"] for piece in prompt["diff"]["system"] if piece["op"] == "added")
    assert (prompt["agent"], added.strip(" .")) == ("orders", "Cancel freely")


def test_the_figures_are_those_of_the_runs_that_each_filter_finds(server, app):
    changes = server.get("/api/changes", filter=app)
    for side in "ab":
        stated = server.get("/api/stats", filter=changes[side])["totals"]
        assert changes["totals"][side] == stated | {"cost_usd": pytest.approx(stated["cost_usd"])}
        for each in changes["differences"]:
            assert each[side] == server.get("/api/runs", filter=f"{changes[side]} {each['term']}")["total"] / RUNS
    for each in changes["differences"]:
        assert server.get("/api/runs", filter=each["filter"])["total"] == max(each["runs_a"], each["runs_b"]) > 0


def test_going_back_is_not_worse(server, app):
    changes = server.get("/api/changes", filter=app, a="release:2.0.0", b="release:1.9.0")
    assert by_field(changes)["tool"]["text"] == "`cancel_order` is called in no runs, down from 25%."
    assert not changes["worse"]


def test_a_lone_side_is_compared_with_the_rest_and_its_field_is_left_out(server, app):
    changes = server.get("/api/changes", filter=app, b="score.helpful<0.5")
    assert changes["a"] == f"{app} -score.helpful<0.5"
    assert changes["differences"][0]["term"] == "tool:cancel_order"
    assert "score.helpful" not in by_field(changes)
    assert not by_field(server.get("/api/changes", filter=app, b="tool:cancel_order")).keys() & {"tool", "edge", "path"}


@pytest.mark.parametrize("sides", [{"b": "meta.plan:pro"}, {"a": "tool:find_order", "b": "agent:orders"}])
def test_sides_that_are_alike_show_nothing(server, app, sides):
    changes = server.get("/api/changes", filter=app, **sides)
    assert (changes["differences"], changes["prompts"], changes["worse"]) == ([], [], False)
    assert changes["summary"] == ["Nothing differs by more than chance."]


@pytest.mark.parametrize("side", ["user:whale", "user:nobody"])
def test_it_says_when_there_are_too_few_runs(server, app, side):
    changes = server.get("/api/changes", filter=app, b=side)
    assert not changes["enough"] and "too few runs" in changes["note"]


def test_it_says_when_there_is_nothing_to_compare(server, app):
    assert "no two releases" in server.get("/api/changes", filter=f"{app} release:2.0.0")["note"]
    for params in ({"a": "relase:1"}, {"b": "tool:a tool:b"}, {"a": "tool:a " * 40, "b": "x", "filter": "tag:b " * 40}):
        assert server.http.get("/api/changes", params=params).status_code == 422


def test_an_ignored_problem_is_listed_and_is_not_worse(server, app):
    def problem():
        return by_field(server.get("/api/changes", filter=app))["problem"]

    route = f"/api/problems/{problem()['term'].removeprefix('problem:')}/state"
    for state, worse in (("ignored", False), ("open", True)):
        server.http.put(route, json={"state": state}).raise_for_status()
        assert problem()["worse"] == worse
