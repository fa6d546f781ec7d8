"""`spanlane grafana --check`, against a mock of Grafana's API that passes queries on to the real SQL port."""

import copy
import json
import time

import pytest
from grafana_queries import all_queries, panels
from grafana_standin import run, stand_in
from serving import Server, free_port
from spans import EPOCH, llm, new_id, send

KEY = "a-key-for-grafana"
RUN = new_id()


@pytest.fixture(scope="module")
def provisioned(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("checked"), key=KEY) as server, stand_in() as grafana:
        send(server, [llm(RUN, 1, 99, "gpt-4o-mini", start=time.time() - EPOCH / 10**9 - 30)])
        server.settle()
        pushed = run("--push", grafana.url, "--clickhouse-port", server.sql_port, SPANLANE_SQL_PASSWORD=KEY)
        assert pushed.returncode == 0, pushed.stderr
        yield grafana


@pytest.fixture
def grafana(provisioned):
    before = copy.deepcopy(vars(provisioned))
    yield provisioned
    vars(provisioned).update(before)


def check(grafana, **env):
    ended = run("--check", grafana.url, "--json", **env)
    results = json.loads(ended.stdout)["checks"]
    assert ended.returncode == any(result["status"] == "failed" for result in results)
    return {result["subject"]: f"{result['status']}: {result['detail']}" for result in results}


def test_every_query_of_a_working_grafana_is_run_and_nothing_is_changed(grafana):
    before = grafana.state()
    found = check(grafana)
    assert all(result.startswith("ok: ") for result in found.values()), found
    assert (found["runs"], found["spanlane-run: Run"]) == (f"ok: the newest is {RUN}", "ok: 1 row")
    for query in all_queries(""):
        subject = f"alert rule {query.title}" if query.kind == "alert" else f"spanlane-{query.board}: {query.title}"
        assert subject in found or f"{subject}, {query.ref_id}" in found
    assert grafana.state() == before


def test_each_broken_part_is_named_with_its_cause_and_the_rest_is_still_checked(grafana):
    grafana.version = "10.4.2"
    del grafana.boards["spanlane-cost"], grafana.rules["spanlane-spend"]
    panel = next(panels(grafana.boards["spanlane-overview"]))
    panel["targets"][0]["rawSql"] = "SELECT gone FROM spanlane.runs"
    grafana.rules["spanlane-latency"]["data"][0]["model"]["rawSql"] = "SELECT 1 FROM spanlane.lost"
    grafana.rules["spanlane-silence"]["isPaused"] = True
    grafana.last_errors["spanlane-error-rate"] = "context deadline exceeded"
    expected = {
        "Grafana": ("failed", "11.6 or newer"),
        "dashboard spanlane-cost": ("failed", "missing"),
        "dashboard spanlane-overview": ("warning", "not this version's"),
        f"spanlane-overview: {panel['title']}": ("failed", "gone"),
        "alert rule spanlane-spend": ("failed", "missing"),
        "alert rule spanlane-latency": ("failed", "lost"),
        "alert rule spanlane-silence": ("warning", "paused"),
        "alert rule spanlane-error-rate": ("failed", "context deadline exceeded"),
    }
    found = {subject: result for subject, result in check(grafana).items() if not result.startswith("ok")}
    assert found.keys() == expected.keys()
    for subject, (status, cause) in expected.items():
        assert found[subject].startswith(status) and cause in found[subject], found[subject]


@pytest.mark.parametrize(
    ("spoil", "subject", "cause"),
    [
        (lambda grafana: setattr(grafana, "url", grafana.url.removesuffix("/sub")), "Grafana", "sub-path"),
        (lambda grafana: setattr(grafana, "plugin", False), "plugin", "plugins install"),
        (lambda grafana: grafana.sources.clear(), "data source spanlane", "missing"),
        (lambda grafana: grafana.sources["spanlane"].pop("secureJsonData"), "data source spanlane", "key"),
        (lambda g: g.sources["spanlane"]["jsonData"].update(port=free_port()), "data source spanlane", "refused"),
    ],
)
def test_a_failure_that_all_else_depends_on_ends_the_check(grafana, spoil, subject, cause):
    spoil(grafana)
    *before, last = check(grafana).items()
    assert all(result.startswith("ok") for _, result in before)
    assert last[0] == subject and last[1].startswith("failed") and cause in last[1], last


def test_a_person_reads_the_cause_and_a_count(grafana):
    ended = run("--check", grafana.url, SPANLANE_GRAFANA_TOKEN="wrong")
    assert ended.stdout.startswith("failed   Grafana: ") and "SPANLANE_GRAFANA_TOKEN" in ended.stdout
    assert (ended.returncode, ended.stderr.strip()) == (1, "error: 1 of 1 checks failed.")
