"""`spanlane grafana`, against a mock that keeps to the rules of Grafana's HTTP API. Grafana itself is not involved."""

import json
from pathlib import Path

import pytest
import yaml
from grafana_standin import run, stand_in
from serving import free_port
from spanlane import grafana as package

SHIPPED = Path(package.__file__).parent
BOARDS = {json.loads(path.read_bytes())["uid"] for path in SHIPPED.glob("json/*.json")}
GROUPS = json.loads((SHIPPED / "alerts.json").read_bytes())["groups"]
RULES = {rule["uid"]: rule for group in GROUPS for rule in group["rules"]}
PASSWORD = "pa$$'word"


@pytest.fixture
def grafana():
    with stand_in() as mock:
        yield mock


def links(boards):
    variables = [each for board in boards for each in board["templating"]["list"] if each["name"] == "spanlane_url"]
    return {text for each in variables for text in (each["query"], each["current"]["value"])}


def provisioned(folder):
    source, provider, alerts = (
        yaml.safe_load((folder / kind / "spanlane.yaml").read_text())
        for kind in ("datasources", "dashboards", "alerting")
    )
    return source["datasources"][0], provider["providers"][0], alerts["groups"]


def test_the_default_files_fit_the_sql_port_and_hold_no_password(tmp_path):
    written = json.loads(run("--out", tmp_path, "--json", SPANLANE_SQL_PASSWORD=PASSWORD).stdout)["written"]
    source, provider, groups = provisioned(tmp_path)
    assert [source["jsonData"][name] for name in ("host", "port", "protocol")] == ["127.0.0.1", 8123, "http"]
    assert (source["uid"], source["secureJsonData"]) == ("spanlane", {"password": "$SPANLANE_SQL_PASSWORD"})
    assert {json.loads(path.read_bytes())["uid"] for path in Path(provider["options"]["path"]).iterdir()} == BOARDS
    assert groups == GROUPS
    assert set(written) == set(map(str, tmp_path.rglob("*.*")))
    assert not any("'word" in Path(path).read_text() for path in written)


def test_flags_reach_the_files(tmp_path):
    flags = ["--clickhouse-host", "db", "--clickhouse-port", 8443, "--user", "a$b: c", "--secure"]
    run("--out", tmp_path, *flags, "--spanlane-url", "https://example.com/lane/", "--grafana-path", "/etc/there/")
    source, provider, _ = provisioned(tmp_path)
    assert [source["jsonData"][name] for name in ("host", "port", "username", "secure")] == [
        "db",
        8443,
        "a$$b: c",
        True,
    ]
    assert provider["options"]["path"] == "/etc/there/dashboards/spanlane"
    assert links(json.loads(path.read_bytes()) for path in tmp_path.rglob("*.json")) == {"https://example.com/lane"}


def test_a_push_creates_everything_and_another_keeps_what_users_chose(grafana):
    first = run("--push", grafana.url, "--spanlane-url", "http://lane:1", SPANLANE_SQL_PASSWORD=PASSWORD)
    assert first.returncode == 0, first.stderr
    assert grafana.sources["spanlane"]["secureJsonData"] == {"password": PASSWORD}
    assert (set(grafana.boards), links(grafana.boards.values())) == (BOARDS, {"http://lane:1"})
    assert {uid: rule["data"] for uid, rule in grafana.rules.items()} == {uid: RULES[uid]["data"] for uid in RULES}
    assert set(grafana.intervals.values()) == {60}

    rule = next(iter(grafana.rules.values()))
    rule |= {"isPaused": True, "notification_settings": {"receiver": "on call"}}
    grafana.rules["own"] = rule | {"uid": "own"}
    grafana.sources["spanlane"] |= {"isDefault": True}
    grafana.sources["spanlane"]["jsonData"]["tlsAuthWithCACert"] = True
    before = grafana.state()
    rule["title"] = "outdated"
    grafana.intervals = dict.fromkeys(grafana.intervals, 20)
    again = run("--push", "--spanlane-url", "http://lane:1", SPANLANE_GRAFANA_URL=grafana.url + "/")
    assert again.returncode == 0, again.stderr
    assert grafana.state() == before


def test_a_push_that_cannot_work_says_why_and_changes_nothing(grafana):
    grafana.plugin = False
    for url, token, why in [
        (grafana.url, "token", "plugins install grafana-clickhouse-datasource"),
        (grafana.url, "wrong", "SPANLANE_GRAFANA_TOKEN"),
        (grafana.url.removesuffix("/sub"), "token", "sub-path"),
        (f"http://127.0.0.1:{free_port()}", "token", "no answer from Grafana"),
    ]:
        ended = run("--push", url, SPANLANE_GRAFANA_TOKEN=token)
        assert (ended.returncode, why in ended.stderr) == (1, True), ended.stderr
    assert not any(grafana.state())


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ([], "either --out"),
        (["--push"], "SPANLANE_GRAFANA_URL"),
        (["--push", "--clickhouse-host", "http://db:8123"], "no scheme or port"),
        (["--push", "--spanlane-url", "javascript:alert(1)"], "must look like"),
    ],
)
def test_wrong_options_are_named(flags, why):
    ended = run(*flags)
    assert (ended.returncode, why in ended.stderr) == (2, True), ended.stderr
