"""Evaluation results and feedback, from arrival to removal."""

import json
import subprocess
import sys
from contextlib import closing
from functools import partial
from unittest.mock import ANY

import pytest
from playwright.sync_api import expect
from serving import Server, eventually
from spanlane.common.settings import Settings
from spanlane.pipeline import open_engine
from spans import JSON, agent, as_json, event, llm, log, new_id, request, send, span_id

EVENT = "gen_ai.evaluation.result"
MARKUP = '<img src=x onerror="alert(1)">'
SECRET = "sk-" + "a1B2" * 8


def stated(name="relevance", value=0.5, response=None, **more):
    attributes = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value}
    attributes |= {"gen_ai.response.id": response} if response else {}
    keys = {"label": "gen_ai.evaluation.score.label", "why": "gen_ai.evaluation.explanation"}
    return attributes | {keys[key]: text for key, text in more.items()}


def result(run, **fields):
    return log(run, 2, EVENT, attributes=stated(**fields))


def loose(response, **fields):
    return log("", 0, EVENT, attributes=stated(response=response, **fields))


def spans(run):
    """Its model call's response id is the run's id."""
    return [agent(run, 1, None, "a"), llm(run, 2, 1, attributes={"gen_ai.response.id": run})]


def new_run(server, **origin):
    send(server, spans(run := new_id()), **origin)
    return run


def scores(server, run, *fields):
    found = server.get(f"/api/runs/{run}/scores")["scores"]
    return sorted(tuple(score[field] for field in fields or ("name", "value", "span_id")) for score in found)


def post(server, run, **feedback):
    return server.http.post(f"/api/runs/{run}/scores", content=json.dumps(feedback), headers=JSON)


def opened(server, flags):
    return closing(open_engine(Settings(data=server.data, clickhouse=flags[1] if flags else None)))


def count(engine, table, where="1"):
    return engine.query(f"SELECT count() FROM spanlane_store.{table} WHERE {where}")[0][0].as_py()


def test_results_join_by_ids_in_either_order_and_count_once(either):
    run = new_id()
    early = result(run, name="early", label="fair", why=f"key {SECRET}")
    send(either, [early, early], "logs")
    call = llm(run, 2, 1, events=[event(EVENT, stated("inline", 1)), event("other", stated("no"))])
    send(either, [agent(run, 1, None, "a"), call])
    older_spelling = log(run, 2, attributes=stated("late", 0) | {"event.name": EVENT})
    send(either, [early, older_spelling, result(run, name="inline", value=1)], "logs")
    assert scores(either, run) == [("early", 0.5, span_id(2)), ("inline", 1, span_id(2)), ("late", 0, span_id(2))]
    either.settle()
    assert either.sql(
        f"SELECT app, source, label, explanation FROM scores WHERE run_id = '{run}' AND name = 'early'"
    ) == [{"app": "test", "source": "evaluation", "label": "fair", "explanation": ANY}]
    assert either.sql(f"SELECT explanation AS e FROM scores WHERE run_id = '{run}' AND e LIKE 'key [redacted:%]'")


def test_results_join_by_response_id_in_either_order(either):
    before, after = new_id(), new_run(either)
    send(either, [loose(before), loose(after), loose(after, name="tone"), loose(new_id())], "logs")
    assert eventually(lambda: scores(either, after)) == [("relevance", 0.5, span_id(2)), ("tone", 0.5, span_id(2))]
    send(either, [loose(after), result(after)], "logs")
    send(either, spans(before))
    assert eventually(lambda: scores(either, before)) == [("relevance", 0.5, span_id(2))]
    assert len(scores(either, after)) == 2


def test_results_join_old_calls_among_ids_that_match_nothing(tmp_path, store_flags):
    responses = {new_id(): response for response in ("chatcmpl-1", 'it\'s "odd" \\ 茅台', "resp_2", "resp_3")}
    with Server(tmp_path / "data", *store_flags) as server:
        send(server, [llm(run, 2, None, attributes={"gen_ai.response.id": each}) for run, each in responses.items()])
        server.settle()
        server.stop()
        with opened(server, store_flags) as engine:
            records, days = "spanlane_store.records", 3 * 86_400 * 10**6
            engine.execute(f"CREATE TABLE {records}_new AS {records}")
            engine.execute(f"INSERT INTO {records}_new SELECT * REPLACE (batch - {days} AS batch) FROM {records}")
            engine.execute(f"TRUNCATE TABLE {records}")
            engine.execute(f"INSERT INTO {records} SELECT * FROM {records}_new")
            engine.execute(f"DROP TABLE {records}_new")
        server.start()
        for (run, response), unmatched in zip(responses.items(), (0, 0, 1, 20), strict=True):
            send(server, [loose(response), *(loose(new_id()) for _ in range(unmatched))], "logs")
            assert eventually(partial(scores, server, run)) == [("relevance", 0.5, span_id(2))]


def test_odd_results_are_kept_as_far_as_they_make_sense(server):
    run = new_run(server)
    values = {"a": True, "b": "0.25", "c": "NaN", "d": [1], "e": None, "": 1}
    odd = [result(run, name=name, value=value, why="长" * 20_000) for name, value in values.items()]
    send(
        server, [*odd, log(run, 2, EVENT, attributes={"gen_ai.evaluation.name": "f", "error.type": "timeout"})], "logs"
    )
    assert scores(server, run, "name", "value", "error") == [
        *[("a", 1, None), ("b", 0.25, None), ("c", None, None), ("d", None, None), ("e", None, None)],
        ("f", None, "timeout"),
    ]
    assert scores(server, run, "name", "explanation")[0] == ("a", "长" * 10_000)
    first = server.get(f"/api/runs/{run}/scores", limit=4)
    assert len(server.get(f"/api/runs/{run}/scores", cursor=first["next"])["scores"]) == 2


def test_feedback_is_scrubbed_and_an_id_replaces(either):
    run = new_run(either)
    reply = post(either, run, name="vote", value=1, id="mine", explanation=SECRET, span_id=span_id(2))
    assert (reply.status_code, reply.json()["explanation"][:10]) == (201, "[redacted:")
    assert either.get(f"/api/runs/{run}/scores")["scores"] == [reply.json()]
    for feedback in ({"value": 0, "id": "mine"}, {"value": 0, "id": "mine"}, {"value": 2}, {"value": 2}):
        post(either, run, name="vote", **feedback).raise_for_status()
    assert scores(either, run, "value") == [(0,), (2,), (2,)]


def test_feedback_is_removed_by_its_id_and_can_be_given_again(either):
    run, other, odd_id = new_run(either), new_run(either), "a/b'? 茅"
    send(either, [result(run)], "logs")
    [(evaluation_id,)] = scores(either, run, "id")
    for each, score_id in ((run, odd_id), (run, "kept"), (other, odd_id)):
        post(either, each, name="vote", value=1, id=score_id).raise_for_status()
    for score_id in (odd_id, odd_id, evaluation_id):
        either.http.delete(f"/api/runs/{run}/scores", params={"id": score_id}).raise_for_status()
    assert scores(either, run, "id") == sorted([(evaluation_id,), ("kept",)])
    assert scores(either, other, "id") == [(odd_id,)]
    post(either, run, name="vote", value=0, id=odd_id).raise_for_status()
    either.settle()
    assert either.sql(f"SELECT author, value FROM scores WHERE run_id = '{run}' AND name = 'vote' ORDER BY value") == [
        {"author": "admin", "value": 0},
        {"author": "admin", "value": 1},
    ]


@pytest.mark.parametrize(
    ("feedback", "cause"),
    [
        ({}, "a value, a label or both"),
        ({"value": float("nan")}, "finite"),
        ({"value": 1, "name": ""}, "name"),
        ({"value": 1, "span_id": span_id(9)}, "no such span"),
        ({"value": 1, "explanation": "x" * 10_001}, "10000"),
        ({"label": "\ud800"}, "label"),
        ({"value": 1, "id": SECRET}, "credential"),
        ({"value": 1, "comment": "typo"}, "comment"),
    ],
)
def test_bad_feedback_is_refused_with_its_cause(server, feedback, cause):
    reply = post(server, new_run(server), **{"name": "vote"} | feedback)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_runs_are_filtered_by_one_score(either):
    app = new_id()
    good, bad, mixed, _ = (new_run(either, app=app) for _ in range(4))
    results = [result(good, value=0.9, label="pass"), result(bad, value=0), result(bad, name="it's", value=0.9)]
    send(either, [*results, result(mixed, value=0.2), result(mixed, value=1)], "logs")
    post(either, good, name="vote", label="down", id="x")
    post(either, good, name="vote", label="up", id="x")
    either.settle()
    for filters, expected in [
        ({"score": "relevance"}, {good, bad, mixed}),
        ({"score": "it's"}, {bad}),
        ({"score": "relevance", "score_min": 0.9}, {good, mixed}),
        ({"score": "relevance", "score_min": 0.5, "score_max": 0.95}, {good}),
        ({"score_max": 0}, {bad}),
        ({"score_min": 0.9, "score_max": 0.9}, {good, bad}),
        ({"score_label": "up"}, {good}),
        ({"score_label": "down"}, set()),
    ]:
        assert {run["id"] for run in either.get("/api/runs", app=app, **filters)["runs"]} == expected, filters


def test_the_commands_add_list_and_filter(server):
    def command(*arguments):
        line = [sys.executable, "-m", "spanlane", *arguments]
        return subprocess.run(line, env=server.env, check=True, capture_output=True, text=True).stdout

    run, name = new_run(server), new_id()
    server.settle()
    command("score", run[:12], name, "--value", "0", "--explanation", "a\x1b[2Jb", "--span", span_id(2))
    assert scores(server, run) == [(name, 0, span_id(2))]
    assert "a\\u001b[2Jb" in command("score", run)
    assert [
        each["id"] for each in json.loads(command("runs", "--score", name, "--score-max", "0", "--json"))["runs"]
    ] == [run]


def test_scores_keep_to_their_app_outlive_a_crash_and_go_with_their_run(tmp_path, store_flags):
    def send_as(app, items, signal="traces"):
        headers = JSON | {"Authorization": f"Bearer {keys[app]}"}
        server.http.post(f"/v1/{signal}", content=as_json(request(items, signal)), headers=headers).raise_for_status()

    run, other = new_id(), new_id()
    with Server(tmp_path / "data", *store_flags, key="the-admin-key") as server:
        keys = {
            app: server.http.post("/api/keys", json={"role": "ingest", "apps": [app]}).json()["key"]
            for app in ("shop", "bank")
        }
        send_as("bank", [loose(run, name="foreign")], "logs")
        send_as("shop", [loose(run, name="loose"), result(run, name="placed"), loose(other)], "logs")
        server.kill()
        server.start()
        inline = llm(run, 3, 1, events=[event(EVENT, stated("inline"))])
        send_as("shop", [*spans(run), inline, *spans(other)])
        post(server, run, name="vote", value=1).raise_for_status()
        everything = [("inline",), ("loose",), ("placed",), ("vote",)]
        eventually(lambda: scores(server, run, "name") == everything)
        server.stop()
        with opened(server, store_flags) as engine:
            engine.execute("DELETE FROM spanlane_store.scores WHERE source = 'evaluation'")
        server.start()
        server.http.post("/api/rebuild").raise_for_status()
        assert scores(server, run, "name") == everything
        server.http.delete(f"/api/runs/{run}").raise_for_status()
        send_as("shop", [result(run, name="late")], "logs")
        assert post(server, run, name="vote", value=1).status_code == 404
    with opened(server, store_flags) as engine:
        # A rebuild writes a score again, and the two rows become one only at the next merge.
        assert (count(engine, "scores FINAL"), count(engine, "scores FINAL", f"run_id = '{other}'")) == (1, 1)
        assert count(engine, "records", "is_log AND tenant = 'shop'") == 1
        assert count(engine, "records", "is_log AND tenant = 'bank'") == 1


def test_retention_takes_feedback_with_its_run(tmp_path):
    with Server(tmp_path, "--retention-days", 3 / 86_400) as server:
        run = new_run(server)
        post(server, run, name="vote", value=1).raise_for_status()
        eventually(lambda: server.http.get(f"/api/runs/{run}").status_code == 404)
    with opened(server, ()) as engine:
        assert count(engine, "scores") == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_shows_scores_and_takes_feedback(server, page, scheme):
    run = new_run(server)
    send(server, [result(run, name=MARKUP, value=0, label=MARKUP, why=MARKUP)], "logs")
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{server.url}/#/runs/{run}")
    panel = page.get_by_role("region", name="Scores")
    panel.get_by_text("Scores (1)").click()
    expect(panel.get_by_role("listitem").get_by_text(MARKUP)).to_have_count(3)
    expect(panel.locator("code")).to_have_text("0")
    panel.get_by_role("button", name="Good run").click()
    panel.get_by_role("button", name="Bad run").click()
    expect(panel.get_by_role("button", name="Bad run")).to_have_attribute("aria-pressed", "true")
    panel.get_by_label("Comment").fill("Wrong order")
    page.keyboard.press("Enter")
    expect(panel.get_by_text("Wrong order")).to_be_visible()
    assert scores(server, run, "name", "label", "explanation")[1:] == [
        ("feedback", "comment", "Wrong order"),
        ("feedback", "down", None),
    ]


def test_the_list_page_filters_by_score(server, page):
    good, bad, name = new_run(server), new_run(server), new_id()
    send(server, [result(good, name=name, value=1), result(bad, name=name, value=0)], "logs")
    server.settle()
    page.goto(f"{server.url}/#/runs?score={name}")
    expect(page.locator("[data-run]")).to_have_count(2)
    page.get_by_label("Filter", exact=True).fill(f"score.{name}<=0")
    page.keyboard.press("Enter")
    expect(page.locator("[data-run]")).to_have_count(1)
    expect(page.locator("[data-run]")).to_have_attribute("data-run", bad)
