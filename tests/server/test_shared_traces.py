"""Traces that several apps share: what each key sees of them, and that every list and total agrees with the run."""

import random
import time
from contextlib import closing
from itertools import combinations

import pytest
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings
from spanlane.ingest.prepare import prepare
from spanlane.pipeline import Pipeline
from spanlane.store import cursors, run_lists, schema, search, sessions, sharing
from spans import EPOCH, JSON, agent, as_json, as_protobuf, llm, new_id, request, send, span_id, tool
from test_erasure import unmasked
from test_keys import holding, make, send_as

APPS = ("hr", "stock", "bank")
CALLERS = [None, *(frozenset(some) for size in (1, 2, 3) for some in combinations(APPS, size))]
REMOTE, FAILED = 0x300, {"code": 2, "message": "it broke"}


@pytest.fixture(scope="module", params=["embedded", "remote"])
def locked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    if request.param == "embedded":
        with Server(folder, key="an-admin-key-for-tests") as running:
            yield running
    else:
        with stand_in(folder / "ch") as store, Server(folder, *store.flags, key="an-admin-key-for-tests") as running:
            yield running


@pytest.fixture
def pipeline(tmp_path, store_flags):
    with closing(
        Pipeline(Settings(data=tmp_path / "data", clickhouse=store_flags[1] if store_flags else None))
    ) as made:
        yield made


def store(pipeline, tenant, app, spans):
    return pipeline.writer.submit(prepare(as_json(request(spans, app=app)), "traces", True, tenant)[0])


def settle(pipeline):
    eventually(lambda: not pipeline._assembler.lag_seconds())


def random_trace(rng):
    """Each span's app, and how to make it in a run. Some traces have two roots, or a root that nobody exports."""
    apps, made = {}, []
    flagged = rng.random() < 0.5
    for number in range(1, rng.randint(3, 7)):
        app = apps[number] = rng.choice(APPS)
        parent = rng.choice([None, None, 99]) if number == 1 or rng.random() < 0.1 else rng.randrange(1, number)
        fields = {"start": rng.randrange(9), "flags": REMOTE if flagged and parent and apps.get(parent) != app else 0}
        fields |= {"status": FAILED} if rng.random() < 0.2 else {}
        made.append((app, number, parent, fields))
    return made


def make_span(run, app, number, parent, fields):
    stated = {"session.id": "talk", "input.value": f"secret of {app}"}
    return llm(run, number, parent, attributes=stated, **fields)


def test_no_subset_or_order_shows_more_and_lists_agree_with_the_run(pipeline):
    rng, cases, sends = random.Random(12), [], []
    for _ in range(12):
        trace, complete = random_trace(rng), new_id()
        keyed = {app for app in APPS if rng.random() < 0.25}
        subsets = {new_id(): rng.sample(trace, rng.randint(1, len(trace))) for _ in range(3)}
        for run, spans in {complete: trace, **subsets}.items():
            cases.append((run, complete, {span_id(number): app for app, number, *_ in trace}))
            sends += [(each[0] if each[0] in keyed else "", each[0], [make_span(run, *each)]) for each in spans]
    rng.shuffle(sends)
    for wave in range(3):
        for stored in [store(pipeline, *each) for each in sends[wave::3]]:
            stored.result()
        settle(pipeline)
    hidden = 0
    for apps in CALLERS:
        seen = {run: found for run, _, _ in cases if (found := pipeline.reader.run(run, apps))}
        shown = {run: {step.span_id for step in found.steps} for run, found in seen.items()}
        for run, complete, owners in cases:
            foreign = {span for span in shown.get(run, ()) if apps and owners[span] not in apps}
            assert foreign <= shown.get(complete, set())
            hidden += run not in seen
        runs = sorted((found.run for found in seen.values()), key=lambda run: (run.started_at, run.id), reverse=True)
        listed, after = pipeline.reader.runs({}, apps, None, 9)
        while after:
            page, after = pipeline.reader.runs({}, apps, after, 9)
            listed += page
        assert listed == runs
        failed = [run for run in runs if (run.app, run.status) == ("hr", "error")]
        assert pipeline.reader.runs({"app": "hr", "status": "error"}, apps, None, 99)[0] == failed
        [total] = sessions.select(pipeline.engine, {}, apps, None, 9)[0]
        assert (total.run_count, total.failed_runs) == (len(runs), sum(run.status == "error" for run in runs))
        for name in ("duration_ms", "cost_usd", "llm_calls"):
            assert getattr(total, name) == pytest.approx(sum(getattr(run, name) for run in runs))
        matches = search.search(pipeline.engine, "secret of hr", {}, apps, None, 99)[0]
        with_hr = {run for run, _, owners in cases if any(owners[span] == "hr" for span in shown.get(run, ()))}
        assert matches.keys() & seen.keys() == with_hr
    assert hidden
    counts = "SELECT count(), (SELECT count() FROM spanlane.steps) FROM spanlane.runs"
    assert [column[0].as_py() for column in pipeline.engine.query(counts).columns] == [len(cases), len(sends)]


def test_with_many_apps_each_key_still_has_one_row(pipeline):
    run, apps = new_id(), [f"app{n}" for n in range(sharing.MAX_APPS + 1)]
    for n, app in enumerate(apps):
        store(pipeline, app, app, [llm(run, n + 1, n or None)]).result()
    settle(pipeline)
    for some, spans in ((apps, len(apps)), (apps[2:3], 1), (apps[1:4], 1)):
        assert [each.span_count for each in run_lists.select(pipeline.engine, {}, frozenset(some), None, 9)] == [spans]


def test_the_upgrade_finds_shared_traces_and_derives_them_again(pipeline):
    keyed, keyless, alone = new_id(), new_id(), new_id()
    for app, number, parent in (("hr", 1, 9), ("stock", 2, 1)):
        store(pipeline, app, app, [llm(keyed, number, parent)]).result()
        store(pipeline, "", app, [llm(keyless, number, parent)]).result()
    store(pipeline, "", "hr", [llm(alone, 1, None)]).result()
    settle(pipeline)
    pipeline.engine.execute(f"TRUNCATE TABLE {schema.RUNS}")
    for statement in schema.statements("migration_2_sharing"):
        pipeline.engine.execute(statement)
    pipeline.deriver.mend_format_1()
    for apps, spans in ((None, 2), (frozenset(["hr"]), 1)):
        listed = pipeline.reader.runs({}, apps, None, 9)[0]
        assert {run.id: run.span_count for run in listed} == {keyed: spans, keyless: spans}
    assert not pipeline.engine.query(f"SELECT 1 FROM {schema.RUNS} FINAL WHERE generation = 0").num_rows


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_when_one_part_goes_the_other_stays_without_it(pipeline, how):
    run = new_id()
    store(pipeline, "hr", "hr", [agent(run, 1, None, "payroll", end=9)]).result()
    between = cursors.now()
    store(pipeline, "stock", "stock", [agent(run, 2, 1, "counter")]).result()
    settle(pipeline)
    if how == "erased":
        pipeline.deriver.tombstones.add({("hr", run)})
        pipeline.eraser.sweep()
    else:
        pipeline.handler_snapshots._remover.expire(between)
    assert [(each.app, each.agents) for each in pipeline.reader.runs({}, None, None, 9)[0]] == [("stock", ["counter"])]
    eventually(lambda: not unmasked(pipeline.engine, "payroll"))


@pytest.mark.parametrize("flags", [REMOTE, 0])
def test_a_called_app_reads_nothing_of_its_caller_at_any_door(locked, flags):
    run, session = new_id(), new_id()
    stock, hr = holding(make(locked, "admin", "stock")), holding(make(locked, "viewer", "hr"))
    stated = {"session.id": session, "input.value": "the salary of Ann", "gen_ai.evaluation.name": "salary"}
    send(locked, [agent(run, 4, 3, "counter", start=0, flags=flags)], app="stock")
    send(locked, [llm(run, 2, 1, "salary-model", attributes=stated, start=1)], app="hr")
    locked.http.post(f"/api/runs/{run}/scores", json={"name": "salary", "value": 1}).raise_for_status()
    locked.settle()
    doors = ["", "/spans", "/events", "/agents", "/outline", "/scores", "/handlers", "/export", "/export?raw=true"]
    doors += [f"/spans/{span_id(2)}", f"/compare/{run}"]
    doors = [f"/api/runs/{run}{door}" for door in doors]
    doors += ["/api/runs", "/api/runs?q=salary", "/api/sessions", f"/api/sessions/{session}"]

    def said(headers):
        call = {"name": "show_run", "arguments": {"run_id": run}}
        mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"accept": "application/json, text/event-stream"}
        replies = {door: locked.http.get(door, headers=headers) for door in doors}
        replies["mcp"] = locked.http.post("/mcp", json=mcp, headers=headers | JSON | accept)
        assert all(reply.status_code in (200, 403, 404) for reply in replies.values())
        return {door for door, reply in replies.items() if "salary" in reply.text or session in reply.text}

    def first_message(headers):
        with locked.http.stream("GET", f"/api/runs/{run}/stream", headers=headers) as stream:
            return next(line for line in stream.iter_lines() if "span_count" in line)

    def total(headers, term):
        query = {"filter": f"id:{run} {term}", "sort": "-score.salary"}
        return locked.http.get("/api/runs", params=query, headers=headers).json()["total"]

    assert [(total(stock, term), total(hr, term)) for term in ("salary", "-salary")] == [(0, 1), (1, 0)]
    assert total(stock, "score:salary") == 0
    assert said(stock) == set()
    assert said(hr) >= {"mcp", "/api/runs?q=salary", "/api/sessions", f"/api/runs/{run}/spans/{span_id(2)}"}
    assert ("salary" in first_message(stock), "salary" in first_message(hr)) == (False, True)
    assert locked.http.get(f"/api/runs/{run}", headers=stock).json()["agents"] == ["counter"]
    assert locked.http.post(f"/api/runs/{run}/scores", json={"name": "n", "value": 1}, headers=stock).status_code == 409
    locked.http.delete(f"/api/runs/{run}", headers=stock)

    send(locked, [agent(run, 1, None, "payroll", end=9), tool(run, 3, 1, "ask")], app="hr")
    locked.settle()
    assert locked.http.get(f"/api/runs/{run}", headers=hr).json()["span_count"] == 4
    assert locked.http.get(f"/api/runs/{run}", headers=stock).status_code == 404
    assert locked.http.get("/api/runs", params={"id_prefix": run}, headers=stock).json()["runs"] == []


@pytest.mark.parametrize("by", ["run", "user", "user who is named later"])
def test_a_called_app_that_erases_first_does_not_drop_its_callers_spans(tmp_path, store_flags, by):
    settings = Settings(data=tmp_path / "data", clickhouse=store_flags[1] if store_flags else None)
    run, stock, start = new_id(), frozenset(["stock"]), time.time() - EPOCH / 1e9 - 1
    named = [agent(run, 4, 3, "counter", attributes={"user.id": "ada"}, start=start)]

    def steps(apps):
        found = pipeline.reader.run(run, apps)
        return found and sorted(int(step.span_id) for step in found.steps)

    with closing(Pipeline(settings)) as pipeline:
        if by == "user who is named later":
            pipeline.eraser.erase("user", ["ada"], stock)
        store(pipeline, "", "stock", named).result()
        if by != "user who is named later":
            done = pipeline.eraser.erase_run(run, stock) if by == "run" else pipeline.eraser.erase(by, ["ada"], stock)
            assert (done.run_ids, done.left) == ({run}, set())
        assert store(pipeline, "", "hr", [tool(run, 3, 1, "ask")]).result() == 0
    with closing(Pipeline(settings)) as pipeline:
        together = as_protobuf(request([agent(run, 1, None, "payroll")], app="hr"))
        together += as_protobuf(request([*named, llm(run, 5, 4)], app="stock"))
        assert pipeline.writer.submit(prepare(together, "traces", False, "")[0]).result() == 2
        assert (steps(None), steps(frozenset(["hr"])), steps(stock)) == ([1, 3], [1, 3], None)
        eventually(lambda: not unmasked(pipeline.engine, "counter"))
        assert pipeline.eraser.erase_run(run, frozenset(["hr"])).run_ids == {run}
        assert store(pipeline, "", "hr", [llm(run, 2, 1)]).result() == 1


@pytest.mark.parametrize(("apps", "parent"), [(frozenset(["hr"]), None), (None, 9)])
def test_the_roots_app_or_an_admin_of_all_drops_every_late_span(pipeline, apps, parent):
    run = new_id()
    store(pipeline, "", "hr", [agent(run, 1, parent, "payroll")]).result()
    assert pipeline.eraser.erase_run(run, apps).run_ids == {run}
    assert store(pipeline, "", "stock", [agent(run, 2, 1, "counter")]).result() == 1


def test_a_callers_span_that_arrives_during_a_called_apps_erasure_stays(pipeline, monkeypatch):
    run = new_id()
    store(pipeline, "", "stock", [agent(run, 4, 3, "counter")]).result()
    # The erasure looks for reruns between finding its runs and giving them tombstones.
    monkeypatch.setattr(
        run_lists, "originals", lambda *_: store(pipeline, "", "hr", [tool(run, 3, 1, "ask")]).result() or {}
    )
    erasure = pipeline.eraser.erase_run(run, frozenset(["stock"]))
    assert (erasure.run_ids, erasure.left) == (set(), {run})
    assert pipeline.reader.run(run, frozenset(["hr"]))


def test_a_part_that_arrives_while_a_shared_trace_is_removed_stays_listed(pipeline, monkeypatch):
    run, execute = new_id(), pipeline.engine.execute
    for app, number in (("stock", 2), ("bank", 3)):
        store(pipeline, app, app, [agent(run, number, 1, app)]).result()
    settle(pipeline)

    def then_arrive(sql, params=None):
        execute(sql, params)
        if sql.startswith(f"DELETE FROM {schema.RECORDS}") and params["tenant"] == "bank":
            store(pipeline, "hr", "hr", [agent(run, 1, None, "payroll")]).result()
            settle(pipeline)

    monkeypatch.setattr(pipeline.engine, "execute", then_arrive)
    pipeline.eraser.erase_run(run, frozenset(["stock", "bank"]))
    assert [each.agents for each in pipeline.reader.runs({}, None, None, 9)[0]] == [["payroll"]]


def test_scores_and_sql_follow_the_joined_run(locked):
    run, session, web, worker = new_id(), new_id(), make(locked, "ingest", "web"), make(locked, "ingest", "worker")
    send_as(locked, web, agent(run, 1, None, "front", attributes={"session.id": session}, end=9))
    send_as(locked, worker, llm(run, 2, 1, start=1))
    feedback = {"name": session, "value": 1}
    only_worker = holding(make(locked, "admin", "worker"))
    locked.http.post(f"/api/runs/{run}/scores", json=feedback, headers=only_worker).raise_for_status()
    locked.settle()
    joined = locked.get(f"/api/runs/{run}")
    assert locked.get("/api/runs", app="web", score=session)["runs"] == [joined | {"scores": {session: 1}}]
    only_web = holding(make(locked, "viewer", "web"))
    assert locked.http.get("/api/runs", params={"score": session}, headers=only_web).json()["runs"] == []
    assert locked.get(f"/api/sessions/{session}")["cost_usd"] == joined["cost_usd"] > 0
    row = {"app": "web", "tenant": "web", "cost_usd": joined["cost_usd"]}
    assert locked.sql(f"SELECT app, tenant, cost_usd FROM runs WHERE id = '{run}'") == [row]
    assert locked.sql(f"SELECT app FROM scores WHERE run_id = '{run}'") == [{"app": "web"}]
