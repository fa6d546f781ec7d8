"""What lists and totals count: traces with no AI step, calls with no price, and runs dated ahead."""

import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from serving import Server, eventually
from spanlane.normalize.model import LLM, Facts, Span, Usage
from spanlane.runs import assemble
from spanlane.runs.prices import OwnPrice, Prices
from spanlane.store import schema
from spanlane.store.engines.embedded import EmbeddedEngine
from spans import EPOCH, agent, llm, new_id, send, span

YEAR = 365 * 86400
FAILED = {"code": 2, "message": "no"}
SKILL = {"agent.skill": "greet@1.0.0"}


def years_ahead(years):
    return time.time() - EPOCH / 1e9 + years * YEAR


def health_check(run, **fields):
    return span(run, name="GET /healthz", attributes={"http.route": "/healthz", "session.id": run}, **fields)


def partly_priced(run, **fields):
    return [agent(run, 1, None, "clerk", end=3, **fields), llm(run, 2, 1), llm(run, 3, 1, "house-model", start=1)]


def listed(server, **filters):
    page = server.get("/api/runs", **filters)
    return {run["id"] for run in page["runs"]}, page.get("left_out")


def cli(server, *arguments):
    command = [sys.executable, "-m", "spanlane", *arguments]
    done = subprocess.run(command, env=server.env | {"COLUMNS": "200"}, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def test_plain_traces_are_left_out_counted_and_found(either):
    app, run, plain = new_id(), new_id(), {new_id() for _ in range(3)}
    send(either, [agent(run, 1, None, "clerk"), *(health_check(each, status=FAILED) for each in plain)], app=app)
    either.settle()
    assert listed(either, app=app) == ({run}, 3)
    assert listed(either, app=app, status="ok") == ({run}, None)
    assert listed(either, app=app, traces="other") == (plain, None)
    assert listed(either, app=app, traces="all") == (plain | {run}, None)
    assert listed(either, app=app, q="healthz") == (set(), 3)
    assert listed(either, app=app, q="healthz", traces="all") == (plain, None)
    assert either.get("/api/sessions", app=app)["sessions"] == []
    counts = {"runs": 1, "all_runs": 4, "steps": 1, "all_steps": 4, "findings": 1}
    for view, count in counts.items():
        assert either.sql(f"SELECT toUInt32(count()) AS n FROM {view} WHERE app = '{app}'") == [{"n": count}], view

    one = min(plain)
    assert listed(either, id_prefix=one[:12]) == ({one}, None)
    assert either.get(f"/api/runs/{one}")["has_ai_step"] is False
    assert either.http.delete(f"/api/sessions/{one}").json()["runs"] == 1
    assert listed(either, app=app) == ({run}, 2)


def test_a_trace_joins_the_list_when_its_ai_step_arrives(server):
    app, run = new_id(), new_id()
    send(server, [health_check(run)], app=app)
    server.settle()
    assert "Left out: 1 trace with no AI step" in cli(server, "runs", "--app", app)
    assert "GET /healthz" in cli(server, "runs", "--app", app, "--traces", "other")
    assert "GET /healthz" in cli(server, "show", run[:10])
    send(server, [llm(run, 2, 1)], app=app)
    server.settle()
    assert listed(server, app=app) == ({run}, None)
    assert listed(server, app=app, traces="other") == (set(), None)


def test_the_page_says_so_when_only_plain_traces_have_arrived(tmp_path, page):
    with Server(tmp_path) as server:
        page.goto(f"{server.url}/#/runs")
        expect(page.get_by_text("Send your first trace")).to_be_visible()
        send(server, [health_check(new_id())])
        expect(page.get_by_text("Left out: 1 trace with no AI step")).to_be_visible()
        send(server, partly_priced(new_id()))
        expect(page.locator("footer")).to_contain_text("1 run · 1 trace with no AI step left out")
        expect(page.get_by_title("Leaves out 1 call with no price")).to_have_text("$0.00035+")
        page.get_by_role("button", name="Show them").click()
        expect(page.locator("tbody")).to_contain_text("GET /healthz")
        page.close()


def test_every_total_counts_its_unpriced_calls(server):
    run = new_id()
    no_tokens = llm(run, 4, 1, "house-model", tokens=(0, 0), start=2)
    send(server, [*partly_priced(run, attributes={"session.id": run}), no_tokens], app=run)
    server.settle()
    assert server.get(f"/api/runs/{run}")["unpriced_calls"] == 1
    assert server.get("/api/runs", app=run)["runs"][0]["unpriced_calls"] == 1
    assert server.get(f"/api/sessions/{run}")["unpriced_calls"] == 1
    shares = server.get(f"/api/runs/{run}/breakdown")
    assert {row["name"]: row["unpriced_calls"] for row in shares["models"]} == {"gpt-4o": 0, "house-model": 1}
    assert [row["unpriced_calls"] for row in shares["agents"]] == [1]
    for view in ("runs", "steps"):
        assert server.sql(f"SELECT toUInt32(sum(unpriced_calls)) AS n FROM {view} WHERE app = '{run}'") == [{"n": 1}]
    assert "+ estimated (1 call with no price)" in cli(server, "show", run)


@pytest.mark.parametrize(
    ("own", "sent", "applies"),
    [
        ("azure", "azure.ai.openai", True),
        ("azure", "az.ai.inference", True),
        ("azure", "Azure_OpenAI", True),
        ("azure-openai", "azure.ai.openai", True),
        ("bedrock", "aws.bedrock", True),
        ("vertex_ai", "gcp.vertex_ai", True),
        ("openai", "openai.chat", True),
        ("openai", "azure.ai.openai", False),
        ("azure.ai.inference", "azure.ai.openai", False),
        ("open", "openai", False),
        ("azure", None, False),
    ],
)
def test_an_own_price_covers_its_providers_longer_names(own, sent, applies):
    prices = Prices([OwnPrice("house-model", own, {"input_tokens": 1})])
    cost, _ = prices.cost(Facts("", "", "", model="house-model", provider=sent), Usage(10**6, 0), EPOCH)
    assert cost == (1 if applies else None)


def test_a_run_dated_ahead_stands_where_it_arrived(either):
    app, ahead, later, old = new_id(), new_id(), new_id(), new_id()
    start = years_ahead(5)
    send(either, [llm(ahead, 2, 1, start=start + 1)], app=app)
    send(either, [agent(ahead, 1, None, "clerk", start=start, end=start + 3)], app=app)
    send(either, [agent(later, 1, None, "clerk", start=years_ahead(0)), agent(old, 1, None, "clerk")], app=app)
    either.settle()
    runs = either.get("/api/runs", app=app)["runs"]
    assert [run["id"] for run in runs] == [later, ahead, old]
    assert ["bad_timestamps" in [each["kind"] for each in run["findings"]] for run in runs] == [False, True, False]
    assert runs[1] == either.get(f"/api/runs/{ahead}")
    assert runs[1]["duration_ms"] == pytest.approx(3000, abs=0.01)
    assert abs(datetime.fromisoformat(runs[1]["started_at"]) - datetime.now(UTC)) < timedelta(minutes=5)


SECONDS = st.integers(-100, 100)
TIMES = st.builds(lambda base, offset: base + offset, st.sampled_from([-YEAR, 0, 7200, YEAR // 2, 9 * YEAR]), SECONDS)


@given(st.lists(st.tuples(TIMES, SECONDS), min_size=1, max_size=6), st.randoms())
def test_no_run_starts_long_after_it_arrived_in_any_order(times, random):
    facts = Facts("app", "", "", kind=LLM)
    spans = [
        Span(f"{n:016x}", "", "call", EPOCH + start * 10**9, EPOCH + (start + length) * 10**9, n, facts)
        for n, (start, length) in enumerate(times)
    ]
    first = assemble("run", "", spans, Prices(), last_batch=EPOCH // 1000)
    assert all(step.started_at <= EPOCH + 3600 * 10**9 for step in first.steps)
    again = spans + spans[:1]
    random.shuffle(again)
    assert assemble("run", "", again, Prices(), last_batch=EPOCH // 1000).run == first.run


def test_rows_of_format_1_are_right_after_the_upgrade_and_a_rebuild(tmp_path):
    plain, partial, ahead = new_id(), new_id(), new_id()
    with Server(tmp_path) as server:
        spans = [health_check(plain, status=FAILED), *partly_priced(partial, attributes=SKILL)]
        send(server, [*spans, agent(ahead, 1, None, "clerk", start=years_ahead(5))])
        server.settle()
        expected = server.get("/api/runs", traces="all")
    engine = EmbeddedEngine(tmp_path)
    for statement in (
        "CREATE TABLE spanlane_store.kept ENGINE = Memory AS SELECT * FROM spanlane_store.runs",
        "DROP TABLE spanlane_store.runs",
        *schema.statements("migration_1"),
        "INSERT INTO spanlane_store.runs ({names}) SELECT {values} FROM spanlane_store.kept",
        "DROP TABLE spanlane_store.kept",
        "TRUNCATE spanlane_store.format",
        "INSERT INTO spanlane_store.format SELECT 1, now()",
    ):
        if "{names}" in statement:
            names = ", ".join(f"`{name}`" for name in engine.query("DESCRIBE spanlane_store.runs")[0].to_pylist())
            values = names.replace("`started_at`", f"addYears(started_at, if(id = '{ahead}', 5, 0))")
            statement = statement.format(names=names, values=values)
        engine.execute(statement)
    schema.migrate(engine)
    before_the_refresh = engine.query("SELECT run_id, unpriced_calls FROM spanlane.steps WHERE unpriced_calls > 0")
    assert before_the_refresh.to_pylist() == [{"run_id": partial, "unpriced_calls": 1}]
    engine.close()
    with Server(tmp_path) as server:
        eventually(lambda: server.metric("spanlane_refresh_remaining_runs") == 0)
        for _ in range(2):
            server.settle()
            assert server.get("/api/runs", traces="all") == expected
            assert listed(server) == ({partial, ahead}, 1)
            assert server.sql("SELECT unpriced_calls FROM skill_calls") == [{"unpriced_calls": 1}]
            assert server.http.post("/api/rebuild").json() == {"runs": 3}
