"""The admin key at every door, and loopback without one."""

import subprocess

import grpc
import httpx
import pytest
from serving import Server
from spans import new_id, send, span

KEY = "an-admin-key-for-tests"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), key=KEY) as running:
        yield running


def doors(server, headers):
    """The status that each HTTP door gives."""
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as client:
        replies = [client.get(path) for path in ("/api/runs", "/metrics", "/openapi.json")]
        replies += [client.post(path, json={}) for path in ("/v1/traces", "/v1/logs")]
        replies.append(client.post("/api/sql", json={"sql": "SELECT 1"}))
        replies.append(client.post(server.sql_url, content="SELECT 1"))
    return {reply.status_code for reply in replies}


@pytest.mark.parametrize(("key", "status"), [(None, 401), (KEY[:-1], 401), (KEY + "x", 401), (KEY, 200)])
def test_every_door_asks_for_the_key(locked, key, status):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    assert doors(locked, headers) == {status}
    with grpc.insecure_channel(f"127.0.0.1:{locked.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        for service in ("trace.v1.TraceService", "logs.v1.LogsService"):
            export = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
            code = export.future(b"", metadata=list(headers.items())).code()
            assert code == (grpc.StatusCode.OK if status == 200 else grpc.StatusCode.UNAUTHENTICATED)


def test_health_needs_no_key_and_the_key_is_not_logged(locked):
    send(locked, [span(new_id())])
    assert all(httpx.get(locked.url + path, trust_env=False).is_success for path in ("/healthz", "/readyz"))
    assert KEY not in locked.log()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example:80"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_without_a_key_other_sites_are_refused(server, headers):
    assert doors(server, headers) == {403}


@pytest.mark.parametrize("host", ["localhost:1", "[::1]:1"])
def test_without_a_key_its_own_pages_are_served(server, host):
    assert doors(server, {"Host": host, "Origin": f"http://{host}"}) == {200}


@pytest.mark.parametrize(("flags", "key"), [(("--host", "192.0.2.1"), " "), ((), "schlüssel")])
def test_an_open_address_or_an_unusable_key_stops_the_start(tmp_path, flags, key):
    """The address is reserved for documentation, so it can't be bound even if the check fails."""
    server = Server(tmp_path / "data", *flags, env={"SPANLANE_ADMIN_KEY": key})
    done = subprocess.run(server.command, env=server.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "SPANLANE_ADMIN_KEY" in done.stderr) == (1, True)
    assert not server.data.exists()
