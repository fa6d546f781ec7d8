"""Each recipe in the docs gives what the API's runs and events, or the demo's script, say that it should."""

import re
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from serving import Server
from spans import EPOCH, new_id, send, span

PAGE = (Path(__file__).parents[2] / "docs/reference/sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### ([^\n]+)\n.*?```sql\n(.*?)```", PAGE, re.M | re.S))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("recipes")) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo", "--no-story"], env=server.env, check=True)
        extra = new_id()
        call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "unlisted", "gen_ai.usage.input_tokens": 5}
        now = time.time() - EPOCH / 1e9
        send(server, [span(extra, 1, name="large", start=now, attributes=call | {"note": "word " * 20_000})])
        server.settle()
        runs = server.get("/api/runs")["runs"]
        events = [event | {"run": run["id"]} for run in runs for event in server.events(run["id"])]
        yield SimpleNamespace(server=server, runs=runs, events=events, extra=extra)


def by(key, items):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.items()


def column(rows, key, value):
    return {row[key]: float(row[value]) for row in rows if row[value] is not None}


def total(runs, name):
    return sum(run[name] or 0 for run in runs)


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(demo, title):
    rows = demo.server.sql(RECIPES[title])
    assert rows
    status = dict(by(lambda run: run["status"], demo.runs))
    apps = by(lambda run: run["app"], demo.runs)
    events = dict(by(lambda event: event["debug_type"], demo.events))
    match title:
        case "Error rate by app":
            rates = {app: statistics.mean(run["status"] == "error" for run in runs) for app, runs in apps}
            assert column(rows, "app", "error_rate") == pytest.approx(rates) and max(rates.values())
        case "Why runs fail":
            [row] = rows
            assert "RateLimitError" in row["title"]
            assert (int(row["failed"]), row["example_run_id"]) == (len(status["error"]), status["error"][0]["id"])
        case "Tool failures that a run survived":
            failed = [("move_booking", "bookings"), ("track_parcel", "orders"), ("translate_note", "inbox")]
            assert sorted((row["tool"], row["agent"]) for row in rows) == failed
        case "Runs waiting for a person":
            assert [row["run_id"] for row in rows] == [run["id"] for run in status["paused"]]
        case "Latency by app":
            groups = by(lambda run: run["app"], status["ok"])
            medians = {app: statistics.median(run["duration_ms"] for run in runs) for app, runs in groups}
            assert column(rows, "app", "p50_ms") == pytest.approx(medians)
        case "Where tool time goes":
            calls = [event["data"] for event in events["tool_result"] if not event["data"]["called_agent"]]
            seconds = {tool: total(each, "duration_ms") / 1000 for tool, each in by(lambda call: call["tool"], calls)}
            assert column(rows, "tool", "seconds") == pytest.approx(seconds, abs=0.01)
        case "Spend by agent":
            spend = {app: total(each, "usd") for app, each in by(lambda row: row["app"], rows)}
            assert spend == pytest.approx({app: usd for app, runs in apps if (usd := total(runs, "cost_usd"))})
        case "The dearest sessions":
            sessions = by(lambda run: run["session_id"], demo.runs)
            spend = {session: total(runs, "cost_usd") for session, runs in sessions if session}
            assert column(rows, "session_id", "usd") == pytest.approx(spend)
        case "Cache hit rate by model":
            # The editor and the policy desk share the one model whose prompts are cached.
            runs = [run for run in demo.runs if "policy" in run["agents"]]
            [editor] = demo.server.sql("SELECT sum(input_tokens) AS input_tokens FROM steps WHERE agent = 'editor'")
            rate = total(runs, "cached_input_tokens") / (total(runs, "input_tokens") + int(editor["input_tokens"]))
            assert ("sonnet" in rows[0]["model"], rows[0]["hit_rate"]) == (True, pytest.approx(rate))
        case "Calls without a price":
            assert {model: n for model, n in column(rows, "model", "unpriced").items() if n} == {"unlisted": 1}
        case "Work that is handed back":
            assert [(row["agent"], int(row["times"])) for row in rows] == [("sales", 4), ("accounts", 3), ("triage", 2)]
        case "Who calls whom":
            nested = [event for event in events["agent_start"] if event["data"]["parent_agent"]]
            calls = Counter((event["data"]["parent_agent"], event["agent"]) for event in nested)
            assert {(row["parent_agent"], row["agent"]): int(row["calls"]) for row in rows} == calls
        case "Where each intent is sent":
            assert [(row["intent"], row["sent_to"]) for row in rows] == [("个股分析", "行情分析")]
        case "Apps that have gone quiet":
            assert {app for app, n in column(rows, "app", "silent_seconds").items() if n >= 0} == dict(apps).keys()
        case "The largest spans":
            assert (rows[0]["TraceId"], int(rows[0]["bytes"]) // 1000) == (demo.extra, 100)
        case _:
            pytest.fail("this recipe has no check")
