"""A mock that keeps to the rules of Grafana's HTTP API. It sends queries to the SQL port that its data source names."""

import copy
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import httpx
from grafana_frames import frame
from grafana_queries import expand
from serving import clean_environment
from two_processes import serving

REQUIRED = {"orgID", "folderUID", "ruleGroup", "title", "condition", "data", "noDataState", "execErrState", "for"}
OPTIONAL = {"uid", "annotations", "labels", "isPaused", "notification_settings"}
MISSING = 404, {"message": "Not found"}


class Grafana:
    """Served under /sub, to organization 3. A broken rule is an AssertionError, and so a 400."""

    sql = httpx.Client(trust_env=False, timeout=60)

    def __init__(self):
        self.plugin, self.version, self.last_errors = True, "13.2.3", {}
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
            case "GET", "health":
                return 200, {"database": "ok", "version": self.version}
            case "GET", "datasources", "uid", uid, "health" if uid in self.sources:
                error = self.query({"refId": "A", "datasource": {"uid": uid}, "rawSql": "SELECT 1"}, 0).get("error")
                return (400, {"status": "ERROR", "message": error}) if error else (200, {"status": "OK"})
            case "POST", "ds", "query":
                amount, unit = re.fullmatch(r"now-(\d+)([sh])", body["from"]).groups()
                seconds = int(amount) * {"s": 1, "h": 3600}[unit]
                results = {}
                for query in body["queries"]:
                    if query["datasource"]["uid"] != "__expr__":
                        results[query["refId"]] = self.query(query, seconds)
                    elif "error" in results[query["expression"]]:
                        results[query["refId"]] = {"error": "a query that this expression depends on failed"}
                    else:
                        results[query["refId"]] = {"frames": []}
                return 400 if any("error" in result for result in results.values()) else 200, {"results": results}
            case "GET", "dashboards", "uid", uid if uid in self.boards:
                return 200, {"dashboard": self.boards[uid], "meta": {}}
            case "GET", "prometheus", "grafana", "api", "v1", "rules":
                return 200, {"status": "success", "data": {"groups": [{"rules": list(map(self.health, self.rules))}]}}
            case "GET", "plugins", "grafana-clickhouse-datasource", "settings":
                return (200, {"type": "datasource", "info": {"version": "4.20.0"}}) if self.plugin else MISSING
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

    def health(self, uid):
        error = {"health": "error", "lastError": self.last_errors[uid]} if uid in self.last_errors else {}
        return {"name": self.rules[uid]["title"], "state": "inactive", "health": "ok"} | error

    def query(self, query, seconds):
        source = self.sources[query["datasource"]["uid"]]
        settings, password = source["jsonData"], (source.get("secureJsonData") or {}).get("password", "")
        now = int(time.time()) + 1
        try:
            reply = self.sql.post(
                f"http://{settings['host']}:{settings['port']}",
                params={"default_format": "JSON", "database": settings["defaultDatabase"]},
                auth=(settings["username"], password),
                content=expand(query["rawSql"], {}, now - seconds, now, query.get("intervalMs", 1000) // 1000),
            )
        except (httpx.HTTPError, ValueError) as error:
            return {"error": str(error)}
        if not reply.is_success:
            return {"error": reply.text}
        return {"frames": [frame(reply.json(), query["refId"], query.get("format", 0))]}

    def check(self, rule):
        assert REQUIRED <= rule.keys() <= REQUIRED | OPTIONAL, sorted(rule)
        assert rule["orgID"] == 3 and rule["folderUID"] in self.folders and re.fullmatch(r"[\w-]{1,40}", rule["uid"])
        assert rule["condition"] in {query["refId"] for query in rule["data"]}
        assert {query["datasourceUid"] for query in rule["data"]} <= {"__expr__", *self.sources}
        assert all(isinstance(text, str) for text in rule.get("annotations", {}).values())
        return rule


@contextmanager
def stand_in():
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
