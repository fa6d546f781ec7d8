"""Links from a run to Langfuse and Grafana."""

import asyncio
import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import httpx
import pytest
from langfuse_standin import PUBLIC, SECRET, LangfuseStandIn, projects, says
from serving import Server, clean_environment, eventually, free_port
from spanlane.common.settings import StartupError
from spanlane.features.links.environment import link_settings
from spanlane.features.links.langfuse import Langfuse, Unavailable
from spans import EPOCH, agent, llm, log, new_id, request, send, span, span_id, tool

ID = "langfuse.trace.id"
GRAFANA = "https://grafana.test/sub/path"
ADMIN = "an-admin-key-for-the-tests-of-links"
FAILED = {"code": 2, "message": "boom"}


@pytest.fixture
def langfuse():
    with LangfuseStandIn() as running:
        yield running


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    with LangfuseStandIn() as langfuse:
        env = langfuse.env | {"SPANLANE_GRAFANA_URL": GRAFANA + "/"}
        with Server(tmp_path_factory.mktemp("links"), key=ADMIN, env=env) as server:
            server.traces = f"{langfuse.url}/project/p1/traces/"
            yield server


def said(text, trace=None):
    messages = [{"role": "assistant", "parts": [{"type": "text", "content": text}]}]
    return {"gen_ai.output.messages": json.dumps(messages)} | ({ID: trace} if trace else {})


def start(run, number, trace, parent=None):
    attributes = {"spanlane.span.name": "work", "spanlane.span.parent_id": span_id(parent) if parent else "", ID: trace}
    return log(run, number, "spanlane.span.start", attributes=attributes)


def stored(server, make, **origin):
    run = new_id()
    items = make(run)
    for signal, is_log in (("traces", False), ("logs", True)):
        send(server, [item for item in items if ("eventName" in item) == is_log], signal, **origin)
    return run


def named(trace):
    return lambda run: [span(run, attributes={ID: trace})]


def link(server, run, place="langfuse"):
    return server.get(f"/api/runs/{run}/links/{place}")


TRACES = {
    "root": (named("own"), "own"),
    "root over its start and the output": (
        lambda r: [span(r, attributes={ID: "own"}), start(r, 1, "x"), llm(r, 2, 1, attributes=said("hi", "y"))],
        "own",
    ),
    "root with a remote parent": (lambda r: [span(r, 1, 9, attributes={ID: "own"}, flags=0x300)], "own"),
    "root that has only started": (lambda r: [start(r, 1, "own")], "own"),
    "start of a root that ended without it": (
        lambda r: [span(r), start(r, 1, "own"), llm(r, 2, 1, attributes=said("hi", "x"))],
        "own",
    ),
    "failed with no output": (lambda r: [agent(r, 1, None, "a", attributes={ID: "own"}, status=FAILED)], "own"),
    "final model call": (
        lambda r: [
            agent(r, 1, None, "a", end=5),
            llm(r, 2, 1, attributes=said("hm", "x")),
            llm(r, 3, 1, attributes=said("hi", "own"), start=2),
        ],
        "own",
    ),
    "agent that gives the output": (
        lambda r: [span(r), agent(r, 2, 1, "a", attributes=said("hi", "own")), llm(r, 3, 2, attributes=said("hi"))],
        "own",
    ),
    "text stays one segment": (named("../a?b#c//é"), "..%2Fa%3Fb%23c%2F%2F%C3%A9"),
    "nothing": (lambda r: [span(r)], None),
    "earlier call with the same words": (
        lambda r: [
            agent(r, 1, None, "a", end=5),
            llm(r, 2, 1, attributes=said("hi", "x")),
            llm(r, 3, 1, attributes=said("hi"), start=2),
        ],
        None,
    ),
    "tool": (lambda r: [agent(r, 1, None, "a"), tool(r, 2, 1, "t", attributes={ID: "x"})], None),
    "orphan": (lambda r: [span(r, 2, 1, attributes={ID: "x"})], None),
    "remote child": (lambda r: [span(r), span(r, 2, 1, attributes={ID: "x"}, flags=0x300)], None),
    "start of a child": (lambda r: [span(r), start(r, 2, "x", parent=1)], None),
    "other log record of the root": (lambda r: [span(r), log(r, 1, "note", attributes={ID: "x"})], None),
    "dots": (named(".."), None),
    "blank": (named(" "), None),
    "too long": (named("a " * 200), None),
    "controls": (named("a\r\nSet-Cookie: b"), None),
    "not text": (named(["a"]), None),
}


@pytest.mark.parametrize(("make", "trace"), TRACES.values(), ids=TRACES)
def test_the_trace_is_the_runs_own(linked, make, trace):
    answer = link(linked, stored(linked, make))
    if trace:
        assert answer == {"available": True, "url": linked.traces + trace}
    else:
        assert (answer["available"], answer["reason"], "url" in answer) == (False, "no_trace", False)


def test_a_run_from_langfuses_sdk_has_its_own_id_unless_it_names_another(linked):
    run = stored(linked, lambda r: [span(r, 2, 1)], scope={"name": "langfuse-sdk"})
    assert link(linked, run)["url"] == linked.traces + run
    send(linked, named("own")(run))
    assert link(linked, run)["url"] == linked.traces + "own"


def test_a_forwarded_run_has_its_own_id(langfuse, tmp_path):
    with Server(tmp_path, "--forward", "langfuse", env=langfuse.env) as server:
        run = stored(server, lambda r: [span(r)])
        assert eventually(lambda: link(server, run).get("url")) == f"{langfuse.url}/project/p1/traces/{run}"
        assert link(server, stored(server, lambda r: [start(r, 1, "")]))["reason"] == "no_trace"


def test_nothing_is_borrowed_from_the_session(linked):
    session = {"session.id": new_id()}
    stored(linked, lambda r: [span(r, attributes=session | {ID: "x"})])
    assert link(linked, stored(linked, lambda r: [span(r, attributes=session)]))["reason"] == "no_trace"


@pytest.mark.parametrize("path", ["/api/runs/{}/links/{}", "/go/{}/{}"])
def test_langfuse_is_for_the_apps_admins_and_grafana_for_its_viewers(linked, path):
    def key(role, app):
        made = linked.http.post("/api/keys", json={"role": role, "apps": [app]}).raise_for_status().json()
        return {"Authorization": f"Bearer {made['key']}"}

    def statuses(headers):
        return [linked.http.get(path.format(run, to), headers=headers).status_code for to in ("langfuse", "grafana")]

    run, ingest, fine = new_id(), key("ingest", "shop"), 302 if path.startswith("/go") else 200
    linked.http.post("/v1/traces", json=request(named("own")(run)), headers=ingest).raise_for_status()
    assert statuses(key("admin", "shop")) == [fine, fine]
    assert statuses(key("viewer", "shop")) == [403, fine]
    assert statuses(ingest) == [403, 403]
    assert statuses(key("admin", "bank")) == [404, 404]


def test_grafana_gets_the_run_and_its_time_range(linked):
    run = stored(linked, lambda r: [span(r, start=10, end=12.5)])
    board = json.loads(files("spanlane.grafana").joinpath("json/run.json").read_text())
    assert "run_id" in [variable["name"] for variable in board["templating"]["list"]]
    at = EPOCH // 10**6
    expected = f"{GRAFANA}/d/{board['uid']}?var-run_id={run}&from={at + 9_900}&to={at + 12_600}"
    assert link(linked, run.upper(), "grafana") == {"available": True, "url": expected}


def test_the_range_of_a_running_run_leaves_it_room(linked):
    url = httpx.URL(link(linked, stored(linked, lambda r: [start(r, 1, "own")]), "grafana")["url"])
    assert int(url.params["to"]) - int(url.params["from"]) == 600_200


@pytest.mark.parametrize("place", ["langfuse", "grafana"])
def test_go_redirects_or_says_why_not(linked, server, place):
    run = stored(linked, named("a/b"))
    went = linked.http.get(f"/go/{run}/{place}")
    assert (went.status_code, went.headers["location"]) == (302, link(linked, run, place)["url"])
    assert went.headers["cache-control"] == "no-store"

    run = stored(server, named("own"))
    assert link(server, run, place)["reason"] == "not_configured"
    page = server.http.get(f"/go/{run}/{place}")
    assert (page.status_code, page.headers["content-type"].split(";")[0]) == (409, "text/html")
    assert f"{place.upper()}_" in page.text


def look_up(base, secret=SECRET, seconds=60):
    return asyncio.run(Langfuse(base, PUBLIC, secret, seconds).trace_url("t"))


def silent(handler):
    handler.server.released.wait()


def endless(first, piece, pause):
    def answer(handler):
        handler.wfile.write(first)
        while not handler.server.released.wait(pause):
            handler.wfile.write(piece)

    return answer


HEAD = b"HTTP/1.0 200 OK\r\n"
BAD = {
    "endless": (endless(HEAD + b"\r\n", b" " * 65536, 0), "over 256 KiB"),
    "compressed": (says(gzip.compress(b" " * 10**6 + projects("p1")), Content_Encoding="gzip"), "not a list"),
    "html": (says(b"<script>hello</script>"), "not a list"),
    "bytes": (says(b'{"data": [{"id": "\xff"}]}'), "not a list"),
    "deep": (says(b'{"x":' + b"[" * 200_000), "not a list"),
    "other json": (says(b"[]"), "not a list"),
    "null id": (says(projects(None)), "not a list"),
    "no project": (says(projects()), "no project"),
    "error": (says(projects("p1"), 500), "answered 500"),
    "not http": (lambda handler: handler.wfile.write(b"\x00junk\r\n\r\n"), "request failed"),
    "hangs up": (lambda handler: None, "request failed"),
    "redirect loop": (says(status=302, Location="/again"), "more than 3"),
    "redirect to nowhere": (says(status=302), "answered 302"),
    "redirect to junk": (says(status=302, Location="http://127.0.0.1:junk"), "request failed"),
    "redirect to a script": (says(status=302, Location="javascript:alert(1)"), "another origin|request failed"),
} | {
    f"project {each[:20]!r}": (says(projects(each)), "part of a URL")
    for each in ("", "..", "../../x", "//evil.test", "a?b", "a\n", "<b>", "%2e%2e", "a" * 200)
}


@pytest.mark.parametrize(("answer", "why"), BAD.values(), ids=BAD)
def test_a_bad_answer_gives_a_reason(langfuse, answer, why):
    langfuse.answer = answer
    with pytest.raises(Unavailable, match=why):
        look_up(langfuse.url)


@pytest.mark.parametrize("answer", [silent, endless(HEAD + b"X: ", b"x", 0.02), endless(HEAD + b"\r\n", b" ", 0.02)])
def test_one_deadline_covers_the_whole_lookup(langfuse, answer):
    langfuse.answer = answer
    with pytest.raises(Unavailable, match="did not answer within"):
        look_up(langfuse.url, seconds=0.2)


def test_wrong_keys_and_an_absent_langfuse_are_told_apart(langfuse):
    with pytest.raises(Unavailable, match="refused the keys"):
        look_up(langfuse.url, "wrong")
    with pytest.raises(Unavailable, match="ConnectError"):
        look_up(f"http://127.0.0.1:{free_port()}")


def test_a_redirect_is_followed_only_within_the_origin(langfuse):
    moved = says(status=307, Location="/moved")
    langfuse.answer = lambda handler: (says(projects("p2")) if handler.path == "/moved" else moved)(handler)
    assert look_up(f"{langfuse.url}/sub") == f"{langfuse.url}/sub/project/p2/traces/t"
    assert langfuse.requests == ["/sub/api/public/projects", "/moved"]
    with LangfuseStandIn() as other:
        same_port = langfuse.url.replace("http", "https"), langfuse.url.replace("127.0.0.1", "localhost")
        for foreign in (other.url, other.url.removeprefix("http:"), *same_port):
            langfuse.answer = says(status=302, Location=foreign)
            with pytest.raises(Unavailable, match="another origin"):
                look_up(langfuse.url)
        assert other.requests == []


def test_clicks_share_a_lookup_and_only_success_is_kept(langfuse):
    async def clicks():
        return await asyncio.gather(*(client.trace_url("t") for _ in range(50)), return_exceptions=True)

    client, good, langfuse.answer = Langfuse(langfuse.url, PUBLIC, SECRET, 60), langfuse.answer, says(status=503)
    with asyncio.Runner() as runner:
        assert {type(result) for result in runner.run(clicks())} == {Unavailable}
        langfuse.answer = good
        assert set(runner.run(clicks()) + runner.run(clicks())) == {f"{langfuse.url}/project/p1/traces/t"}
    assert len(langfuse.requests) == 2


def test_a_silent_langfuse_holds_up_nothing_else(langfuse, tmp_path):
    good, langfuse.answer = langfuse.answer, silent
    with Server(tmp_path, env=langfuse.env) as server, ThreadPoolExecutor(60) as pool:
        run = stored(server, named("own"))
        before = server.get(f"/api/runs/{run}")
        assert link(server, stored(server, lambda r: [span(r)]))["reason"] == "no_trace"
        assert langfuse.requests == []  # Neither ingest nor a run with no trace asks.

        clicks = [pool.submit(link, server, run) for _ in range(59)]  # More than the API has threads.
        page = pool.submit(server.http.get, f"/go/{run}/langfuse")
        eventually(lambda: langfuse.requests)
        other = stored(server, named("other"))
        assert server.get(f"/api/runs/{other}")["span_count"] == 1
        assert not any(click.done() for click in clicks)
        assert {click.result()["reason"] for click in clicks} == {"langfuse_unavailable"}
        assert (page.result().status_code, "did not answer" in page.result().text) == (409, True)

        langfuse.answer = good
        assert link(server, run)["available"]
        assert server.get(f"/api/runs/{run}") == before
        assert SECRET not in server.log()


@pytest.mark.parametrize("name", ["SPANLANE_GRAFANA_URL", "LANGFUSE_BASE_URL"])
@pytest.mark.parametrize(
    "text",
    [
        *("a.test", "javascript:alert(1)", "http://", "http://u:hunter2@a.test", "http://a.test?x", "http://a.test/#"),
        *("http://a.test:99999", "http://a.test:x", "http://a b", "http://a.test\\b", "http://xn--"),
    ],
)
def test_a_bad_url_is_named_and_not_repeated(name, text):
    with pytest.raises(StartupError, match=f"^{name} must be") as refusal:
        link_settings({name: text})
    assert "hunter2" not in str(refusal.value)


def test_settings_are_trimmed_and_langfuse_cloud_is_the_default():
    assert link_settings({"SPANLANE_GRAFANA_URL": " HTTP://G.test/x/\n", "LANGFUSE_BASE_URL": ""}) == {
        "public_url": None,
        "grafana_url": "http://g.test/x",
        "langfuse_url": "https://cloud.langfuse.com",
        "langfuse_public_key": None,
        "langfuse_secret_key": None,
    }


def test_the_older_name_of_langfuses_url_comes_second():
    older = {"LANGFUSE_HOST": "http://old.test"}
    assert link_settings(older)["langfuse_url"] == "http://old.test"
    assert link_settings(older | {"LANGFUSE_BASE_URL": "http://new.test"})["langfuse_url"] == "http://new.test"


def command(env, *arguments):
    return subprocess.run([sys.executable, "-m", "spanlane", *arguments], env=env, capture_output=True, text=True)


@pytest.mark.parametrize(("secret", "why"), [("", "Set both"), ("sk lf", "LANGFUSE_SECRET_KEY has a space")])
def test_bad_keys_stop_the_server(langfuse, tmp_path, secret, why):
    ports = "--port", "0", "--grpc-port", "0", "--sql-port", "0"
    env = clean_environment(**langfuse.env | {"LANGFUSE_SECRET_KEY": secret})
    done = command(env, "serve", "--data", tmp_path, *ports)
    assert (done.returncode, why in done.stderr) == (1, True), done.stderr


def test_open(linked, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >> "{opened}"\n')
    browser.chmod(0o755)
    env, run = linked.env | {"BROWSER": str(browser)}, stored(linked, named("own"))
    linked.settle()
    urls = [f"{linked.url}/#/runs/{run}", linked.traces + "own", link(linked, run, "grafana")["url"]]
    calls = [run[:12]], [run, "--langfuse"], [run, "--grafana"]
    assert [command(env, "open", *call).stdout for call in calls] == [f"{url}\n" for url in urls]
    assert json.loads(command(env, "open", run, "--json").stdout) == {"available": True, "url": urls[0]}

    done = command(env, "open", stored(linked, lambda r: [span(r)]), "--langfuse", "--json")
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (1, "no_trace")
    assert "names no Langfuse trace" in done.stderr
    assert command(env, "open", new_id()).returncode == 1
    assert command(env, "open", run, "--langfuse", "--grafana").returncode == 2
    assert opened.read_text().splitlines() == urls
