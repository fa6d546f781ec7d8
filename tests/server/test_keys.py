"""Keys, the apps that they keep apart, and signing in."""

import subprocess
import sys

import grpc
import httpx
import pytest
from serving import Server, eventually, stand_in
from spanlane.access.app_names import probably_meant
from spanlane.common import key_format
from spans import JSON, agent, as_json, as_protobuf, llm, new_id, request, span_id

ADMIN = "the-admin-key"
PAGE = {"Accept": "text/html"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keys"), key=ADMIN) as server:
        yield server


def make(server, role, *apps):
    made = server.http.post("/api/keys", json={"role": role, "apps": apps or None})
    assert made.status_code == 201, made.text
    return made.json()


def holding(made):
    return {"Authorization": f"Bearer {made['key']}"}


def send_as(server, made, *spans):
    body = as_json(request(spans, app="claimed"))
    server.http.post("/v1/traces", content=body, headers=JSON | holding(made)).raise_for_status()


def cli(server, *arguments, **env):
    command = [sys.executable, "-m", "spanlane", *arguments]
    return subprocess.run(command, env=server.env | env, capture_output=True, text=True)


def test_any_one_typo_in_a_key_is_caught():
    key = key_format.new_key("ingest")
    assert key_format.fault(key) is None
    for at in range(4, len(key)):
        assert key_format.fault(key[:at] + ("1" if key[at] == "0" else "0") + key[at + 1 :])
        assert key_format.fault(key[:at] + key[at + 1 :])


def test_apps_that_share_a_trace_are_joined_only_for_those_who_see_both(locked):
    run, shop, bank = new_id(), make(locked, "ingest", "shop"), make(locked, "ingest", "bank")
    send_as(locked, shop, agent(run, 1, None, "clerk", end=9), llm(run, 2, 1))
    send_as(locked, bank, agent(run, 3, 1, "teller", start=2), llm(run, 2, 3, start=2, attributes={"x": "bank's"}))
    locked.settle()
    for apps, agents in ((["shop"], ["clerk"]), (["bank"], ["teller"]), (["bank", "shop"], ["clerk", "teller"])):
        headers = holding(make(locked, "viewer", *apps))
        shown = locked.http.get(f"/api/runs/{run}", headers=headers).json()
        assert (shown["app"], shown["agents"]) == (apps[-1], agents)
        assert locked.http.get("/api/runs", params={"id_prefix": run}, headers=headers).json()["runs"] == [shown]
        if apps == ["shop"]:
            assert "bank's" not in locked.http.get(f"/api/runs/{run}/spans/{span_id(2)}", headers=headers).text
            assert [app["name"] for app in locked.http.get("/api/apps", headers=headers).json()["apps"]] == ["shop"]


def test_a_shared_trace_is_on_one_page_only(locked):
    front, back = make(locked, "ingest", "front"), make(locked, "ingest", "back")
    runs, headers = [new_id() for _ in range(6)], holding(make(locked, "viewer", "front", "back"))
    for n, run in enumerate(runs):
        send_as(locked, front, agent(run, 1, None, "a", start=n, end=99))
        send_as(locked, back, agent(run, 2, 1, "b", start=50 - n))
    locked.settle()
    listed, page = [], {"next": ""}
    while page["next"] is not None:
        page = locked.http.get("/api/runs", params={"limit": 2, "cursor": page["next"]}, headers=headers).json()
        listed += [run["id"] for run in page["runs"]]
    assert listed == runs[::-1]


def test_what_the_admin_key_sends_belongs_to_its_service(locked):
    run = new_id()
    send_as(locked, {"key": ADMIN}, agent(run, 1, None, "a"))
    for app, status in (("claimed", 200), ("shop", 404)):
        assert locked.http.get(f"/api/runs/{run}", headers=holding(make(locked, "viewer", app))).status_code == status


def test_grpc_obeys_roles_and_apps(locked):
    run = new_id()
    with grpc.insecure_channel(f"127.0.0.1:{locked.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        for role, code in (("viewer", grpc.StatusCode.PERMISSION_DENIED), ("ingest", grpc.StatusCode.OK)):
            metadata = [("authorization", f"Bearer {make(locked, role, 'rpc')['key']}")]
            assert export.future(as_protobuf(request([agent(run, 1, None, "a")])), metadata=metadata).code() == code
    assert locked.get(f"/api/runs/{run}")["app"] == "rpc"


@pytest.mark.parametrize(
    "body", [{"role": "ingest"}, {"role": "ingest", "apps": ["a", "b"]}, {"role": "viewer", "apps": []}, {"role": "x"}]
)
def test_a_key_that_makes_no_sense_is_refused(locked, body):
    assert locked.http.post("/api/keys", json=body).status_code == 422


def test_with_keys_off_none_is_made(server):
    assert server.http.post("/api/keys", json={"role": "viewer"}).status_code == 409


def test_the_command_line_makes_lists_and_revokes(locked):
    key = cli(locked, "keys", "create", "--role", "viewer", "--app", "[red]cli", "--name", "ci").stdout.strip()
    assert "[red]cli" in cli(locked, "apps", SPANLANE_API_KEY=f" {key}\n").stdout
    [row] = [row for row in cli(locked, "keys", "list").stdout.splitlines() if "[red]cli" in row]
    assert "checksum" in cli(locked, "apps", SPANLANE_API_KEY=key[:-1]).stderr
    assert cli(locked, "keys", "revoke", row.split()[0]).returncode == 0
    assert "revoked" in cli(locked, "apps", SPANLANE_API_KEY=key).stderr
    assert key not in locked.log()


def test_a_browser_signs_in_once_and_never_holds_the_key(locked):
    made = make(locked, "viewer")
    with httpx.Client(base_url=locked.url, headers=PAGE, follow_redirects=True, trust_env=False) as browser:
        assert "Sign in" in browser.get("/api/me").text
        assert browser.post("/api/me", data={"spanlane_key": "wrong"}).status_code == 401
        elsewhere = {"Origin": "http://127.0.0.1:1"}
        assert browser.post("/api/me", data={"spanlane_key": made["key"]}, headers=elsewhere).status_code == 403
        assert browser.post("/api/me", data={"spanlane_key": made["key"]}).json()["role"] == "viewer"
        [token] = browser.cookies.values()
        assert made["key"][4:20] not in token
        assert browser.post("/api/sql", json={"sql": "SELECT 1"}, headers=elsewhere).status_code == 403
        assert browser.post(locked.sql_url, content="SELECT 1").status_code == 401
        forged = {"Cookie": f"spanlane_session={token.removeprefix(made['id'])}"}
        assert httpx.get(f"{locked.url}/api/me", headers=forged, trust_env=False).status_code == 401
        locked.http.delete(f"/api/keys/{made['id']}").raise_for_status()
        assert browser.get("/api/me").status_code == 401


def signed_in(server):
    """The header that a copy of a new sign-in's cookie makes."""
    reply = httpx.post(f"{server.url}/", data={"spanlane_key": ADMIN}, headers=PAGE, trust_env=False)
    return {"Cookie": f"spanlane_session={reply.cookies['spanlane_session']}"}


def me(server, cookie, method="GET"):
    return httpx.request(method, f"{server.url}/api/me", headers=cookie, trust_env=False).status_code


def test_signing_out_ends_that_cookie_alone_with_its_streams_and_outlives_a_crash(tmp_path):
    with Server(tmp_path, key=ADMIN) as server:
        ended, other = signed_in(server), signed_in(server)
        with httpx.stream("GET", f"{server.url}/api/stream", headers=ended, trust_env=False, timeout=30) as stream:
            assert (stream.status_code, me(server, ended, "DELETE")) == (200, 204)
            stream.read()
        assert [me(server, each) for each in (ended, other, signed_in(server))] == [401, 200, 200]
        server.kill()
        server.start()
        assert [me(server, each) for each in (ended, other)] == [401, 200]


def test_only_its_author_or_an_admin_changes_feedback(locked):
    run, ada, bob = new_id(), make(locked, "viewer"), make(locked, "viewer")
    send_as(locked, {"key": ADMIN}, agent(run, 1, None, "a"))
    path, vote = f"/api/runs/{run}/scores", {"name": "vote", "value": 1, "id": "v"}
    for remover in (ada, {"key": ADMIN}):
        assert locked.http.post(path, json=vote, headers=holding(ada)).json()["author_id"] == ada["id"]
        assert locked.http.post(path, json=vote, headers=holding(bob)).status_code == 403
        assert locked.http.delete(f"{path}?id=v", headers=holding(bob)).status_code == 403
        assert locked.http.delete(f"{path}?id=v", headers=holding(remover)).status_code == 204
        assert locked.get(path)["scores"] == []


def test_no_key_takes_the_id_of_anothers_vote(locked):
    run, ada, bob, admin = new_id(), make(locked, "viewer"), make(locked, "viewer"), {"key": ADMIN}
    send_as(locked, admin, agent(run, 1, None, "a"))
    path = f"/api/runs/{run}/scores"

    def vote(key, score_id):
        given = {"name": "feedback", "label": "up", "id": score_id}
        return locked.http.post(path, json=given, headers=holding(key)).status_code

    for owner, others in ((ada, [bob, admin]), (admin, [bob])):
        its_id = locked.http.get(path, headers=holding(owner)).json()["vote_id"]
        assert {vote(other, its_id) for other in others} == {403}
        assert vote(owner, its_id) == 201
    assert vote(bob, "vote-of-customer-81") == 201


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shop, billing,", ["shop", "billing"]),
        ("shpo,BILLING, shop", ["shop", "billing"]),
        ("shop-staging", ["shop-staging"]),
        (" Acme, Inc. ", ["Acme, Inc."]),
        ("Shop", ["Shop"]),
        (",", []),
    ],
)
def test_what_was_meant_by_an_apps_name(typed, meant):
    assert probably_meant(typed, ["Shop", "shop", "billing", "Acme, Inc."]) == meant


def test_the_command_line_questions_a_list_or_a_misspelt_app(locked):
    make(locked, "ingest", "warehouse")
    made = cli(locked, "keys", "create", "--role", "viewer", "--app", "wharehouse, zoo")
    assert "Did you mean --app warehouse --app zoo?" in made.stderr
    assert "Did you mean" not in cli(locked, "keys", "create", "--role", "viewer", "--app", "warehouse").stderr


def test_keys_hold_in_every_process_and_need_no_query(tmp_path):
    with (
        stand_in(tmp_path / "store") as store,
        Server(tmp_path / "a", *store.flags, key=ADMIN) as first,
        Server(tmp_path / "b", *store.flags, key=ADMIN) as second,
    ):
        kept, doomed = make(first, "viewer"), make(first, "viewer")
        assert second.http.get("/api/me", headers=holding(doomed)).status_code == 200
        first.http.delete(f"/api/keys/{doomed['id']}").raise_for_status()
        eventually(lambda: second.http.get("/api/me", headers=holding(doomed)).status_code == 401)
        cookie = signed_in(first)
        assert (me(second, cookie), me(first, cookie, "DELETE")) == (200, 204)
        eventually(lambda: me(second, cookie) == 401)
        store.stop()
        assert second.http.get("/api/me", headers=holding(kept)).status_code == 200
        assert second.http.get("/api/me", headers=holding({"key": key_format.new_key("viewer")})).status_code == 503
        store.start()
