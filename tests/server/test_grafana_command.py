"""`spanlane grafana`, against a mock that keeps to the rules of Grafana's HTTP API. Grafana itself is not involved."""

import copy
import json
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import yaml
from serving import clean_environment, free_port
from spanlane import grafana as package
from two_processes import serving

SHIPPED = Path(package.__file__).parent
BOARDS = {json.loads(path.read_bytes())["uid"] for path in SHIPPED.glob("json/*.json")}
GROUPS = json.loads((SHIPPED / "alerts.json").read_bytes())["groups"]
RULES = {rule["uid"]: rule for group in GROUPS for rule in group["rules"]}
PASSWORD = "pa$$'word"
REQUIRED = {"orgID", "folderUID", "ruleGroup", "title", "condition", "data", "noDataState", "execErrState", "for"}
OPTIONAL = {"uid", "annotations", "labels", "isPaused", "notification_settings"}
MISSING = 404, {"message": "Not found"}


class Grafana:
    """Served under /sub, to organization 3. A broken rule is an AssertionError, and so a 400."""

    def __init__(self):
        self.plugin = True
        self.sources, self.folders, self.boards, self.rules, self.intervals = {}, {}, {}, {}, {}

    def state(self):
        return copy.deepcopy([self.sources, self.folders, self.boards, self.rules, self.intervals])

    def answer(self, method, path, body):
        def get(things, uid):
            return (200, things[uid]) if uid in things else MISSING

        def create(things, status=200):
            if body["uid"] in things:
                return 409, {"message": "exists"}
            things[body["uid"]] = body
            return status, body

        match method, *path.removeprefix("/sub/api/").removeprefix("v1/provisioning/").split("/"):
            case "GET", "org":
                return 200, {"id": 3, "name": "Ours"}
            case "GET", "plugins", "grafana-clickhouse-datasource", "settings":
                return (200, {"type": "datasource"}) if self.plugin else MISSING
            case "GET", "datasources", "uid", uid if uid in self.sources:
                return 200, {name: value for name, value in self.sources[uid].items() if name != "secureJsonData"}
            case "POST", "datasources":
                assert {"name", "type", "access"} <= body.keys()
                return create(self.sources)
            case "PUT", "datasources", "uid", uid if uid in self.sources:
                assert {"name", "type", "access"} <= body.keys()
                self.sources[uid] = {"secureJsonData": self.sources[uid].get("secureJsonData")} | body
                return 200, {"message": "Datasource updated"}
            case "GET", "folders", uid:
                return get(self.folders, uid)
            case "POST", "folders":
                assert body["title"]
                return create(self.folders)
            case "POST", "dashboards", "db":
                board = body["dashboard"]
                assert body["folderUid"] in self.folders and board["title"] and not board.get("id")
                if board["uid"] in self.boards and not body.get("overwrite"):
                    return 412, {"message": "version-mismatch"}
                self.boards[board["uid"]] = board
                return 200, {"status": "success"}
            case "GET", "alert-rules", uid:
                return get(self.rules, uid)
            case "POST", "alert-rules":
                self.check(body)
                self.intervals.setdefault(body["ruleGroup"], 10)
                return create(self.rules, 201)
            case "PUT", "alert-rules", uid if uid in self.rules:
                self.rules[uid] = self.check(body)
                return 200, body
            case (("GET" | "PUT"), "folder", "spanlane", "rule-groups", name) if name in self.intervals:
                if body:
                    assert isinstance(body["interval"], int) and body["interval"] % 10 == 0
                    self.intervals[name] = body["interval"]
                    others = {uid: rule for uid, rule in self.rules.items() if rule["ruleGroup"] != name}
                    self.rules = others | {rule["uid"]: self.check(rule) for rule in body["rules"]}
                rules = [rule for rule in self.rules.values() if rule["ruleGroup"] == name]
                return 200, {"title": name, "folderUid": "spanlane", "interval": self.intervals[name], "rules": rules}
        return MISSING

    def check(self, rule):
        assert REQUIRED <= rule.keys() <= REQUIRED | OPTIONAL, sorted(rule)
        assert rule["orgID"] == 3 and rule["folderUID"] in self.folders and re.fullmatch(r"[\w-]{1,40}", rule["uid"])
        assert rule["condition"] in {query["refId"] for query in rule["data"]}
        assert {query["datasourceUid"] for query in rule["data"]} <= {"__expr__", *self.sources}
        assert all(isinstance(text, str) for text in rule.get("annotations", {}).values())
        return rule


@pytest.fixture
def grafana():
    mock = Grafana()

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                assert not body or self.headers["Content-Type"] == "application/json"
                status, answer = 401, {"message": "Invalid API key"}
                if self.headers["Authorization"] == "Bearer token":
                    status, answer = mock.answer(self.command, self.path, json.loads(body or "null"))
            except AssertionError as error:
                status, answer = 400, {"message": str(error)}
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST = do_PUT = serve

    with serving(Handler) as url:
        mock.url = f"{url}/sub"
        yield mock


def run(*flags, **env):
    command = [sys.executable, "-m", "spanlane", "grafana", *map(str, flags)]
    environment = clean_environment(**{"SPANLANE_GRAFANA_TOKEN": "token", "COLUMNS": "300"} | env)
    return subprocess.run(command, env=environment, capture_output=True, text=True)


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
