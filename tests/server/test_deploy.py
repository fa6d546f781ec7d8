"""What deploy/ ships, as far as it runs without Docker. tests/interop has the checks that need other programs."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest
import yaml
from grafana_queries import all_queries
from serving import Server, StandIn, clean_environment, eventually
from spans import agent, new_id, send

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = "spanlane", "clickhouse", "grafana"


def provision(root, **given):
    """The variables that each service's shell is left with."""
    environment = clean_environment(SPANLANE_URL="http://localhost:4318", GRAFANA_PASSWORD="") | given
    subprocess.run([sys.executable, DEPLOY / "provision.py", root], env=environment, check=True, umask=0o077)
    found = {}
    for service in SERVICES:
        lines = subprocess.check_output(["sh", "-ec", '. "$0"; env', root / service / "env"], env={}, text=True)
        found[service] = dict(line.split("=", 1) for line in lines.splitlines())
    return found


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    root = tmp_path_factory.mktemp("setup")
    return root, provision(root)


@pytest.fixture(scope="module")
def stack(setup, tmp_path_factory):
    """spanlane on the stand-in, with the shipped accounts and the generated passwords."""
    folder, environments = tmp_path_factory.mktemp("stack"), setup[1]
    config = ElementTree.parse(DEPLOY / "clickhouse-users.xml")
    users = config.find("users")
    users.remove(users.find("default"))  # chDB cannot start without that account
    (folder / "users.d").mkdir()
    config.write(folder / "users.d/spanlane.xml")
    clickhouse = StandIn(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environments["clickhouse"].items():
            if name.startswith("SPANLANE_"):
                patch.setenv(name, value)
        clickhouse.start()
    here = {
        name: value.replace("clickhouse:8123", f"127.0.0.1:{clickhouse.port}")
        for name, value in environments["spanlane"].items()
    }
    source = yaml.safe_load(next(setup[0].glob("grafana/provisioning/datasources/*")).read_text())["datasources"][0]
    password = environments["grafana"][source["secureJsonData"]["password"].strip("${}")]
    account = source["jsonData"]["username"], password
    try:
        with (
            Server(folder / "unused", key=here["SPANLANE_ADMIN_KEY"], env=here) as server,
            httpx.Client(base_url=clickhouse.url, auth=account, trust_env=False, timeout=60) as grafana,
        ):
            yield server, grafana
    finally:
        clickhouse.stop()


def test_secrets_are_kept_between_starts_unless_given(setup, tmp_path):
    first = provision(tmp_path)
    awkward = "it's $HOME `id` \\"
    second = provision(tmp_path, GRAFANA_PASSWORD=awkward)
    assert second == first | {"grafana": first["grafana"] | {"GF_SECURITY_ADMIN_PASSWORD": awkward}}
    secrets = [path.read_text() for root in (setup[0], tmp_path) for path in root.glob("secrets/*")]
    assert len(set(secrets)) == 8


def test_each_service_can_read_only_the_secrets_that_it_needs(setup):
    root, _ = setup
    secrets = {path.name: path.read_text().strip() for path in root.glob("secrets/*")}
    held = {}
    for service in SERVICES:
        paths = list((root / service).rglob("*"))
        assert [path for path in paths if not path.stat().st_mode & 0o004] == [], "each image has its own user"
        text = "".join(path.read_text() for path in paths if path.is_file())
        held[service] = {name for name, value in secrets.items() if value in text}
    assert held == {
        "spanlane": {"SPANLANE_ADMIN_KEY", "CLICKHOUSE_WRITER_PASSWORD", "CLICKHOUSE_READER_PASSWORD"},
        "clickhouse": set(),
        "grafana": {"GRAFANA_PASSWORD", "CLICKHOUSE_READER_PASSWORD"},
    }


def test_grafana_reads_what_spanlane_writes(stack):
    server, grafana = stack
    run = new_id()
    send(server, [agent(run, 1, None, "triage")])
    server.stop()
    server.start()
    server.settle()
    query = f"SELECT agent FROM spanlane.agent_runs WHERE run_id = '{run}'"
    assert grafana.post("/", params={"max_execution_time": 65}, content=query).text == "triage\n"
    assert server.sql(query) == [{"agent": "triage"}]
    for view in grafana.post("/", content="SHOW TABLES FROM spanlane").raise_for_status().text.split():
        grafana.post("/", content=f"SELECT * FROM spanlane.{view}").raise_for_status()


def test_the_reader_may_run_every_dashboard(stack):
    for query in all_queries(new_id()):
        reply = stack[1].post("/", params={"database": "spanlane"}, content=query.sql)
        assert reply.is_success, f"{query.name}: {reply.text}"


def test_a_readers_condition_reaches_the_index(stack):
    server, grafana = stack
    send(server, [agent(new_id(), 1, None, "triage")])
    limited = "SELECT count() FROM spanlane.otel_traces WHERE TraceId = '{}' SETTINGS force_primary_key = 1"
    assert grafana.post("/", content=limited.format(new_id())).text == "0\n"


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("SELECT * FROM spanlane_store.records", "497"),
        ("DROP VIEW spanlane.runs", "497"),
        ("CREATE TABLE spanlane.t (a Int8) ENGINE = Memory", "497"),
        ("SELECT 1 SETTINGS readonly = 0", "164"),
        ("SELECT 1 SETTINGS max_execution_time = 0", "452"),
        ("SELECT 1 SETTINGS max_memory_usage = 0", "452"),
    ],
)
def test_the_reader_only_reads_the_views(stack, query, code):
    assert stack[1].post("/", content=query).headers.get("x-clickhouse-exception-code") == code


def test_the_reader_needs_its_password(stack):
    assert "Authentication failed" in stack[1].post("/", content="SELECT 1", auth=("spanlane_reader", "guess")).text


def test_the_writer_may_expire_runs(stack, tmp_path):
    server, _ = stack
    run = new_id()
    send(server, [agent(run, 1, None, "triage")])
    server.settle()
    account = "--clickhouse", server.env["SPANLANE_CLICKHOUSE"]
    with Server(tmp_path, *account, "--retention-days", "0.00001"):
        eventually(lambda: server.http.get(f"/api/runs/{run}").status_code == 404)
