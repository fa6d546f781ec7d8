"""Every figure of the aggregates equals SQL's, and every term lists exactly its runs, within a key's apps."""

import json
import random
import subprocess
import sys
from datetime import datetime
from itertools import pairwise

import httpx
import pytest
from serving import Server, stand_in
from spans import agent, llm, new_id, send, tool

KEY = "an-admin-key-for-tests"
ODD = 'a "b" \\ 中 >c'
FIGURES = """count() AS runs, countIf(status = 'error') AS failed, uniqExact(user_id) AS users,
    sum(r.cost_usd) AS cost_usd, sum(r.unpriced_calls) AS unpriced_calls, sum(input_tokens + output_tokens) AS tokens,
    quantileExactOrNull(0.5)(duration_ms) AS p50_ms, quantileExactOrNull(0.95)(duration_ms) AS p95_ms"""
FIELDS = [
    "app",
    "status",
    "release",
    "user",
    "tool",
    "agent",
    "model",
    "tag",
    "meta.plan",
    "prompt",
    "path",
    "edge",
    "llm_calls",
    "cost",
    "score",
    "score.helpful",
]


def fill(server):
    rng = random.Random(1)
    for app in ("shop", "bank"):
        for release in ("1.0", ODD, None):
            spans, ids = [], [new_id() for _ in range(8)]
            for run in ids:
                start = rng.randrange(4) * 7200 + rng.randrange(600)
                stated = {"user.id": rng.choice([f"{app}-1", f"{app}-2", "*", ODD])} if rng.random() < 0.8 else {}
                stated |= {"tag.tags": rng.sample(["beta", "*", ODD], rng.randrange(3))}
                stated |= {"metadata": json.dumps(rng.choice([{"plan": "pro"}, {"plan": ODD, app: "x"}, {}]))}
                status = {"code": 2 if rng.random() < 0.3 else 0}
                end = start + 9 + rng.random()
                spans.append(agent(run, 1, None, app, attributes=stated, start=start, end=end, status=status))
                for n in range(rng.randrange(3)):
                    told = {"gen_ai.system_instructions": rng.choice(["Be brief.", "Answer in French only."])}
                    model = rng.choice(["gpt-4o", "house-model"])
                    spans.append(llm(run, 2 + n, 1, model, (rng.randrange(1, 900), 7), told, start=start + n))
                for n in range(rng.randrange(4)):
                    spans.append(tool(run, 9 + n, 1, rng.choice(["find", "pay", ODD]), start=start + 3 + 1.5 * n))
            send(server, spans, app=app, resource={"service.version": release} if release else {})
            server.settle()
            for run in rng.choices(ids, k=4):
                score = {"name": rng.choice(["helpful", app]), "value": rng.randrange(3) / 2}
                server.http.post(f"/api/runs/{run}/scores", json=score).raise_for_status()
            # A late span gives the last run a second stored generation, which must not count twice.
            send(server, [tool(ids[-1], 20, 1, "late", start=start + 8)], app=app)
    server.settle()


@pytest.fixture(scope="module", params=["embedded", "remote"])
def filled(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stats")
    if request.param == "embedded":
        with Server(folder, key=KEY) as server:
            fill(server)
            yield server
    else:
        with stand_in(folder / "ch") as store, Server(folder, *store.flags, key=KEY) as server:
            fill(server)
            yield server


@pytest.fixture(scope="module")
def shop(filled):
    """Reads the API with a key for one of the two apps."""
    key = filled.http.post("/api/keys", json={"role": "viewer", "apps": ["shop"]}).json()["key"]
    with httpx.Client(base_url=filled.url, headers={"Authorization": f"Bearer {key}"}, trust_env=False) as client:
        yield lambda path, **params: client.get(path, params=params).raise_for_status().json()


def listed(get, text):
    return get("/api/runs", filter=text, limit=1000)["runs"]


def assert_equals_sql(server, figures, runs):
    ids = ["", *(run["id"] for run in runs)]
    [wanted] = server.sql(f"SELECT {FIGURES} FROM runs AS r WHERE id IN {ids}")
    wanted = {name: None if value is None else float(value) for name, value in wanted.items()}
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted)
    means = server.sql(f"SELECT name, avg(value) AS mean FROM scores WHERE run_id IN {ids} GROUP BY name")
    assert figures["scores"] == pytest.approx({row["name"]: row["mean"] for row in means})
    starts = sorted((run["started_at"] for run in runs), key=datetime.fromisoformat) or [None]
    assert (figures["first_seen"], figures["last_seen"]) == (starts[0], starts[-1])


@pytest.mark.parametrize("by", FIELDS)
def test_groups_equal_sql_and_their_terms_list_their_runs(filled, shop, by):
    found, seen = shop("/api/stats", by=by, every="1h"), set()
    everything = listed(shop, "")
    assert found["totals"]["runs"] == sum(bucket["runs"] for bucket in found["series"]) == 24
    assert_equals_sql(filled, found["totals"], everything)
    assert by in ("app", "agent") or len(found["groups"]) > 1
    for group in found["groups"]:
        runs = listed(shop, group["term"])
        assert_equals_sql(filled, group, runs)
        seen |= {run["id"] for run in runs}
    assert seen == {run["id"] for run in everything}
    values = [
        {"value": g["key"], "runs": g["runs"], "term": g["term"], "title": None} for g in found["groups"] if g["key"]
    ]
    assert shop("/api/fields", field=by, limit=50)["values"] == values


def test_a_series_has_every_bucket_and_each_lists_its_runs(filled):
    found = filled.get("/api/stats", filter="-tool:pay", every="1h")
    assert (found["every"], len(found["series"]), found["groups"]) == (3600, 7, [])
    for bucket in found["series"]:
        assert bucket["term"] == f"since:{bucket['since']} until:{bucket['until']}"
        assert_equals_sql(filled, bucket, listed(filled.get, f"-tool:pay {bucket['term']}"))
    assert 20 < len(filled.get("/api/stats", every="auto")["series"]) <= 60


@pytest.mark.parametrize(
    ("sort", "value"),
    [
        ("cost", lambda group: group["cost_usd"]),
        ("failure_rate", lambda group: group["failed"] / group["runs"]),
        ("key", lambda group: group["key"]),
        ("score.helpful", lambda group: group["scores"].get("helpful")),
    ],
)
@pytest.mark.parametrize("minus", ["", "-"])
def test_sorting_puts_the_unknown_last_and_comes_before_the_limit(filled, sort, value, minus):
    whole = filled.get("/api/stats", by="user", sort=minus + sort)
    values = [value(group) for group in whole["groups"]]
    known = sorted((each for each in values if each is not None), reverse=bool(minus))
    assert len(set(known)) > 1 and values[: len(known)] == known
    cut = filled.get("/api/stats", by="user", sort=minus + sort, limit=2)
    assert (cut["more"], whole["more"], cut["totals"]["runs"]) == (True, False, 48)
    assert [value(group) for group in cut["groups"]] == pytest.approx(known[:2])


def test_each_part_of_the_map_lists_its_runs(shop):
    found = shop("/api/map", limit=3)
    ways = [run["path"] for run in listed(shop, "")]
    assert (found["runs"], found["paths"]) == (24, len(set(map(tuple, ways))))
    assert {node["id"] for node in found["nodes"]} == {node for way in ways for node in way}
    edges = {(edge["source"], edge["target"]) for edge in found["edges"]}
    assert edges == {pair for way in ways for pair in pairwise(way)}
    assert sum(node["starts"] for node in found["nodes"]) == sum(node["ends"] for node in found["nodes"]) == 24
    counts = [ways.count(way) for way in ways]
    assert (found["common"][0]["runs"], found["rare"][0]["runs"]) == (max(counts), min(counts))
    for part in (*found["nodes"], *found["edges"], *found["common"], *found["rare"]):
        statuses = [run["status"] for run in listed(shop, part["term"])]
        assert (part["runs"], part["failed"]) == (len(statuses), statuses.count("error"))


def test_fields_keep_to_the_key_the_filter_and_the_prefix(filled, shop):
    def keyed(get, **params):
        return {field["name"] for field in get("/api/fields", **params)["fields"] if "." in field["name"]}

    assert keyed(shop) == {"meta.plan", "meta.shop", "score.helpful", "score.shop"}
    assert keyed(filled.get, filter="app:bank", prefix="me") == {"meta.plan", "meta.bank"}
    assert keyed(filled.get, prefix="score.B") == {"score.bank"}
    users = filled.get("/api/fields", field="user", prefix="BANK")["values"]
    assert {each["value"] for each in users} == {"bank-1", "bank-2"}


def test_words_search_the_content_and_prompts_name_their_agents(shop):
    found = shop("/api/stats", filter="French", by="prompt")
    assert 0 < found["totals"]["runs"] == len(listed(shop, "French")) < 24
    assert all(group["agents"] == ["shop"] for group in found["groups"] if group["key"])


def test_no_runs_is_unknown_and_not_zero(shop):
    found = shop("/api/stats", filter="app:bank", by="tool", every="auto", sort="-score.helpful")
    assert (found["groups"], found["series"]) == ([], [])
    assert (found["totals"]["runs"], found["totals"]["cost_usd"], found["totals"]["p50_ms"]) == (0, None, None)
    assert shop("/api/map", filter="app:bank")["runs"] == 0


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("by=relase", "Did you mean release?"),
        ("filter=relase:1", "Did you mean release?"),
        ("by=since", "every=1h"),
        ("sort=size", "failure_rate"),
        ("every=0s", "from 1s"),
        ("every=1s", "the most is 1,000"),
    ],
)
def test_a_bad_request_says_what_to_write(filled, query, said):
    reply = filled.http.get(f"/api/stats?{query}")
    assert reply.status_code == 422 and said in reply.json()["detail"]


def test_the_command_prints_groups_totals_and_a_series(filled):
    command = [sys.executable, "-m", "spanlane", "stats", "-app:bank", "--by", "release", "--sort", "-cost"]
    printed = subprocess.check_output([*command, "--every", "1d"], env=filled.env, text=True, encoding="utf-8")
    rows = [line.split() for line in printed.splitlines()]
    assert {("1.0", "8"), ("(none)", "8")} <= {tuple(row[:2]) for row in rows}
    assert ["All", "runs", "24"] in [row[:3] for row in rows] and "FROM" in printed


@pytest.mark.parametrize(("by", "keys"), [("tag", ["a\x1fb", "\xff"]), ("user", ["\x1f", "\xff"])])
def test_odd_keys_keep_their_groups_and_a_sort_may_quote_its_score(server, by, keys):
    app, runs = new_id(), [new_id() for _ in keys]
    stated = [{"tag.tags": [key], "user.id": key} for key in keys]
    send(server, [agent(run, 1, None, "a", attributes=each) for run, each in zip(runs, stated, strict=True)], app=app)
    server.settle()
    for value, run in enumerate(runs):
        server.http.post(f"/api/runs/{run}/scores", json={"name": "a b", "value": value}).raise_for_status()
    for minus, step in (("", 1), ("-", -1)):
        query = {"filter": f"app:{app}", "sort": f'{minus}score."a b"'}
        assert [run["id"] for run in server.get("/api/runs", **query)["runs"]] == runs[::step]
        groups = server.get("/api/stats", by=by, **query)["groups"]
        assert [group["key"] for group in groups] == keys[::step]
    for group, run in zip(groups, runs[::-1], strict=True):
        assert [each["id"] for each in listed(server.get, f"app:{app} {group['term']}")] == [run]
    assert [each["value"] for each in server.get("/api/fields", filter=f"app:{app}", field=by)["values"]] == keys
