"""Full-text search and sessions, through the API and the command line."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from serving import Server
from spanlane.store import search
from spanlane.store.engines.embedded import EmbeddedEngine
from spans import JSON, agent, as_json, event, llm, log, new_id, request, send, span_id, tool

PADDING = "and so on " * 2000
HIDING_PLACES = {
    "plain": ("A Needle_9 here", "nEEDLE_9", "Needle_9"),
    "chinese": ("请问贵州茅台的股价", "贵州茅台", "贵州茅台"),
    "escaped": (json.dumps({"q": "请问宁德时代的股价"}), "宁德时代", "宁德时代"),
    "escaped twice": (json.dumps(json.dumps({"q": "比亚迪 2024年报"})), "比亚迪 2024年", "比亚迪 2024年"),
    "cased and escaped": (json.dumps("ПриВет, École"), "пРивеТ, éCOLE", "ПриВет, École"),
    "cyrillic": ("ДОБРЫЙ день", "добрый ДЕНЬ", "ДОБРЫЙ день"),
    "astral": (json.dumps("ok 🦊!"), "🦊", "🦊"),
    "quotes and lines": (json.dumps('say "one\ntwo"'), '"one two"', '"one two"'),
    "in quotes": ("I was charged twice today", '"charged twice"', "charged twice"),
    "in curly quotes": ("请尽快退款给我", "“尽快退款”", "尽快退款"),
    "punctuation": ("50% (.*) a\\b ' {x:String}", "% (.*) a\\b ' {x:String}", "% (.*) a\\b ' {x:String}"),
}


def command(server, *arguments):
    run = [sys.executable, "-m", "spanlane", *arguments]
    return subprocess.run(run, env=server.env, capture_output=True, text=True, check=True).stdout


def pages(server, path, key, **params):
    items, page = [], {"next": ""}
    while page["next"] is not None:
        page = server.get(path, cursor=page["next"], **params)
        items += page[key]
    return items


def test_a_phrase_is_found_however_it_was_stored(either):
    app, runs = new_id(), {name: new_id() for name in HIDING_PLACES}
    for name, run in runs.items():
        result = {"gen_ai.tool.call.result": PADDING + HIDING_PLACES[name][0] + PADDING}
        send(either, [agent(run, 1, None, "a"), tool(run, 2, 1, "fetch", attributes=result)], app=app)
    either.settle()
    context = {}
    for name, (_, asked, shown) in HIDING_PLACES.items():
        page = either.get("/api/runs", q=asked, app=app)
        assert [run["id"] for run in page["runs"]] == [runs[name]], name
        match = page["matches"][runs[name]]
        assert (match["span_id"], match["name"], match["text"]) == (span_id(2), "execute_tool fetch", shown)
        context[name] = match["before"], match["after"]
    assert context["escaped"] == ("请问", "的股价")
    assert context["plain"] == ("…" + (PADDING + "A ")[-60:], (" here" + PADDING)[:100] + "…")
    nothing = either.get("/api/runs", q="贵州时代", app=app)
    assert (nothing["runs"], nothing["next"], nothing["searched"]["runs"]) == ([], None, len(runs))
    assert "请问宁德时代的股价" in command(either, "runs", "--app", app, "--search", "宁德")


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
def test_a_snippet_reads_as_its_text_was_written(server, depth):
    app, expected = new_id(), {}
    chinese = "汉字🦊很长" * 99
    texts = {r"Open C:\new\table.txt needle \\nas\reports": (r"Open C:\new\table.txt ", r" \\nas\reports")}
    texts["one\ntwo needle\tthree"] = "one two ", " three"
    for shift in range(6):
        before, after = chinese + "x" * shift, "x" * shift + chinese
        texts[f"{before}needle{after}"] = f"…{before[-60:]}", f"{after[:100]}…"
    for text, context in texts.items():
        for _ in range(depth):
            text = json.dumps({"text": text})
        expected[run := new_id()] = context
        send(server, [agent(run, 1, None, "a", attributes={"note": text})], app=app)
    server.settle()
    matches = server.get("/api/runs", q="needle", app=app)["matches"]
    assert {run: (match["before"], match["after"]) for run, match in matches.items()} == expected


def test_events_and_logs_are_searched_but_not_their_stored_form(server):
    app, run = new_id(), new_id()
    events = [event("said", {"content": json.dumps("在事件里")})]
    send(server, [agent(run, 1, None, "a", events=events), llm(run, 2, 1)], app=app)
    send(server, [log(run, 2, "gen_ai.user.message", {"content": "In a log"})], "logs", app=app)
    server.settle()
    for phrase, number in (("事件", 1), ("in a LOG", 2)):
        assert server.get("/api/runs", q=phrase, app=app)["matches"][run]["span_id"] == span_id(number)
    assert server.get("/api/runs", q="attributes", app=app)["runs"] == []
    assert server.http.get("/api/runs", params={"q": "x" * 201}).status_code == 422


def many_runs(count):
    """Newest first, in threes that start together. Every fourth says "rare"."""
    runs = sorted(((n // 3, new_id()) for n in range(count)), reverse=True)
    return [
        agent(
            run,
            1,
            None,
            "a",
            start=start,
            attributes={"note": "plain" if n % 4 else "rare", "session.id": f"s/{n % 7}"},
        )
        for n, (start, run) in enumerate(runs)
    ]


@pytest.mark.parametrize("limit", [7, 16, 100])
def test_pages_of_a_search_miss_and_repeat_nothing(server, limit):
    app, spans = new_id(), many_runs(150)
    send(server, spans, app=app)
    server.settle()
    found = pages(server, "/api/runs", "runs", q="rare", app=app, limit=limit)
    assert [run["id"] for run in found] == [span["traceId"] for span in spans[::4]]


def test_a_search_out_of_time_says_so_and_can_go_on(tmp_path, monkeypatch):
    spans = many_runs(150)
    with Server(tmp_path) as own:
        send(own, spans)
        own.settle()
    monkeypatch.setattr(search, "BUDGET_SECONDS", 0)
    found, after, gave_up = [], None, []
    with closing(EmbeddedEngine(tmp_path)) as engine:
        while after or not gave_up:
            matches, after, work = search.search(engine, "rare", {}, None, after, 100)
            found += matches
            gave_up.append(work.timed_out)
    assert (found, gave_up) == ([span["traceId"] for span in spans[::4]], [True, True, False])


def test_sessions_are_totalled_and_paged(either):
    app, spans = new_id(), many_runs(30)
    send(either, [*spans, llm(spans[0]["traceId"], 2, 1, start=9), agent(new_id(), 1, None, "alone")], app=app)
    either.settle()
    found = pages(either, "/api/sessions", "sessions", app=app, limit=2)
    assert [(each["id"], each["run_count"]) for each in found] == [(f"s/{n}", 5 if n < 2 else 4) for n in range(7)]
    assert [each["input_tokens"] for each in found[:2]] == [100, None]
    runs = pages(either, "/api/sessions/s%2F0", "runs", app=app, limit=2)
    assert [run["id"] for run in runs] == [span["traceId"] for span in spans[::7]]
    assert "s/6" in command(either, "sessions", "--app", app)
    assert runs[0]["id"][:8] in command(either, "sessions", "s/0", "--app", app)


@pytest.mark.parametrize("limit", [1, 3, 50])
def test_a_session_stands_where_its_newest_run_does_now(either, limit):
    def root(run, session, start):
        return agent(run, 1, None, "a", start=start, attributes={"session.id": session})

    app, moved = new_id(), [new_id() for _ in range(25)]
    busy = [root(new_id(), "busy", 1000 + n) for n in range(150)]
    children = [llm(run, 2, 1, start=2000 + n, attributes={"session.id": f"m{n}"}) for n, run in enumerate(moved)]
    send(either, [*busy, *children, *(root(new_id(), f"q{n}", 500 - n) for n in range(12))], app=app)
    either.settle()
    send(either, [root(run, f"m{n}", 100 - n) for n, run in enumerate(moved)], app=app)
    either.settle()
    found = pages(either, "/api/sessions", "sessions", app=app, limit=limit)
    expected = [("busy", 150), *((f"q{n}", 1) for n in range(12)), *((f"m{n}", 1) for n in range(25))]
    assert [(each["id"], each["run_count"]) for each in found] == expected


def test_a_key_finds_nothing_of_another_app_even_in_a_shared_trace(tmp_path):
    run = new_id()
    with Server(tmp_path, key="the-admin-key") as locked:

        def key(role, app):
            made = locked.http.post("/api/keys", json={"role": role, "apps": [app]}).json()
            return JSON | {"Authorization": f"Bearer {made['key']}"}

        for number, app in enumerate(("shop", "bank"), 1):
            spans = [llm(run, number, None, attributes={"note": f"{app} secret", "session.id": "s"})]
            locked.http.post("/v1/traces", content=as_json(request(spans)), headers=key("ingest", app))
        locked.settle()
        shop = key("viewer", "shop")
        assert len(locked.get("/api/runs", q="bank secret")["runs"]) == 1
        assert locked.http.get("/api/runs?q=bank+secret", headers=shop).json()["runs"] == []
        assert locked.http.get("/api/runs?q=secret", headers=shop).json()["matches"][run]["before"] == "shop "
        assert locked.get("/api/sessions/s")["input_tokens"] == 200
        assert [each["apps"] for each in locked.get("/api/sessions")["sessions"]] == [["bank", "shop"]]
        assert locked.http.get("/api/sessions/s", headers=shop).json()["input_tokens"] == 100
