"""Online tests, between real servers and a real app in a process of its own."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import jsonschema
import pytest
from serving import Server, eventually
from spanlane.features.skills import contract
from spanlane.features.skills.boundaries import suite
from spanlane.features.skills.json_schema import json_schema

TEXT = {"name": "text", "type": "string", "required": True}
REPEAT = {
    "name": "repeat",
    "inputs": [TEXT, {"name": "times", "type": "integer", "required": False, "default": 2}],
    "outputs": [TEXT],
    "examples": [
        {"input": {"text": "早"}, "output": {"text": "早早"}},
        {"input": {"text": "a"}, "output": {"text": "b"}},
    ],
    "dependencies": {"tools": ["glossary", "ruler"], "models": ["m"], "skills": ["shout@1.0.0", "absent@1.0.0"]},
}
SHOUT = {"name": "shout", "inputs": [TEXT], "outputs": [TEXT], "template": "Say {text} {{x}}"}
SHOUT["dependencies"] = {"services": ["search"]}
OTHERS = [
    {"name": "on_loop", "inputs": [], "outputs": [{"name": "same", "type": "boolean"}]},
    {"name": "late", "inputs": [], "outputs": []},
]


def register(server):
    for skill in (SHOUT, REPEAT, *OTHERS):
        server.http.post("/api/skills", json=skill | {"version": "1.0.0"}).raise_for_status()


def connected(server, name="repeat"):
    return {(each["app"], each["environment"]) for each in server.get(f"/api/skills/{name}@1.0.0/testers")["testers"]}


@contextmanager
def running_app(server, name, environment, cache, key=None, tools=()):
    env = server.env | {"SPANLANE_CACHE": str(cache)} | ({"SPANLANE_API_KEY": key} if key else {})
    command = [sys.executable, Path(__file__).parents[1] / "support/skills_app.py", name, environment, *tools]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE) as process:
        try:
            eventually(lambda: (name, environment) in connected(server))
            yield process
            process.stdin.close()
            assert process.wait(20) == 0, "a skill that hangs must not hold up the exit"
        finally:
            process.kill()
    eventually(lambda: (name, environment) not in connected(server), 10)


def key(server, role, app):
    return server.http.post("/api/keys", json={"role": role, "apps": [app]}).json()["key"]


def as_(key):
    return {"Authorization": f"Bearer {key}"}


def ask(server, name="repeat", headers=None, **body):
    return server.http.post(f"/api/skills/{name}@1.0.0/tests", json=body, headers=headers)


def one(server, name="repeat", **body):
    [test] = ask(server, name, **body).raise_for_status().json()["tests"]
    return test


def history(server, headers=None):
    return server.http.get("/api/skills/repeat@1.0.0/tests", headers=headers).json()["tests"]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skill-tests")
    with Server(folder / "data", key="the-admin-key") as server:
        register(server)
        with running_app(server, "shop", "staging", folder, key(server, "ingest", "shop")) as app:
            yield server, app


@pytest.fixture
def shop(both):
    return both[0]


def test_a_test_is_a_whole_run_in_its_own_environment_and_is_erased_with_it(shop):
    test = one(shop, input={"text": "<b>"})
    assert (test["outcome"], test["passed"], test["output"]) == ("ok", True, {"text": "<b><b>"})
    assert history(shop)[0] == test
    path = f"/api/runs/{test['run_id']}"
    eventually(lambda: shop.get(path)["status"] == "ok")
    assert (shop.get(path)["environment"], shop.get(path)["app"]) == ("skill-test", "shop")
    spans = shop.sql(
        "SELECT SpanName AS name, SpanAttributes['deployment.environment.name'] AS place "
        f"FROM otel_traces WHERE TraceId = '{test['run_id']}'"
    )
    names = "test repeat@1.0.0", "execute_tool repeat", "join"
    assert {span["name"]: span["place"] for span in spans} == dict.fromkeys(names, "skill-test")
    shop.http.delete(path).raise_for_status()
    assert test not in history(shop)


def test_the_suite_fails_only_the_example_that_is_untrue(shop):
    tests = {test["case"]: test for test in ask(shop, suite=True).json()["tests"]}
    assert [case for case, test in tests.items() if not test["passed"]] == ["example 2"]
    assert tests["example 2"]["error"] == "The output differs from the example's in text."
    assert (tests["text: missing"]["expected"], tests["text: missing"]["outcome"]) == ("rejected", "invalid_input")
    assert (tests["times: missing"]["expected"], tests["times: missing"]["outcome"]) == ("accepted", "ok")
    assert tests["text: Unicode"]["output"]["text"] == tests["text: Unicode"]["input"]["text"] * 2


@pytest.mark.parametrize("required", [True, False])
def test_json_schema_agrees_with_every_boundary_case(required):
    kinds = "string", "integer", "number", "boolean", "array", "object"
    fields = [{"type": kind} for kind in kinds] + [{"type": "array", "items": kind} for kind in kinds]
    fields += [{"type": "string", "enum": ["other", "b"]}, {"type": "integer", "enum": [2, 1]}]
    fields = [field | {"name": f"f{n}", "required": required} for n, field in enumerate(fields)]
    skill = contract.read(json.dumps({"name": "a", "version": "1.0.0", "inputs": fields, "outputs": []}).encode())
    valid, cases = jsonschema.Draft202012Validator(json_schema(skill.inputs)).is_valid, suite(skill)
    assert len(cases) > 4 * len(fields)
    assert [case.name for case in cases if valid(case.input) != (case.expected == "accepted")] == []


def test_dependencies_are_checked_where_it_runs(shop):
    report = ask(shop, input={"text": "a"}).json()
    assert {each["name"]: each["available"] for each in report["dependencies"]} == {
        "glossary": True,
        "ruler": False,
        "m": None,
        "shout@1.0.0": True,
        "absent@1.0.0": False,
        "search": True,
    }
    assert all(word in line for word, line in zip(["staging", "ruler", "model m"], report["warnings"], strict=True))


def test_a_test_warns_where_production_differs_and_runs_nothing_there(shop, tmp_path):
    def warnings(environment):
        return ask(shop, input={"text": "a"}, environment=environment).json()["warnings"]

    with running_app(shop, "shop", "production", tmp_path, key(shop, "ingest", "shop"), ["ruler"]) as production:
        before = len(history(shop))
        assert [each for each in warnings("staging") if each.startswith("Production")] == [
            "Production differs: shop in production lacks the tool glossary, which this test had.",
            "Production differs: shop in production has the tool ruler, which this test lacked.",
        ]
        assert len(history(shop)) == before + 1
        assert not list(tmp_path.iterdir()), "a process that runs the skill first fetches and caches its contract"
        assert not any("roduction" in each for each in warnings("production"))
        assert list(tmp_path.iterdir())
        production.send_signal(signal.SIGSTOP)
        try:
            assert any("were not compared" in each for each in warnings("staging"))
        finally:
            production.send_signal(signal.SIGCONT)


def test_a_key_sees_only_what_its_own_apps_declare(shop):
    def declaring(app):
        found = shop.http.get("/api/skills/usage?name=repeat", headers=as_(key(shop, "viewer", app))).json()
        return {each["app"] for each in found["declared"]}

    assert (declaring("shop"), declaring("elsewhere")) == ({"shop"}, set())


def test_a_prompt_skill_needs_no_code_and_an_async_one_runs_on_the_apps_loop(shop):
    assert one(shop, "shout", input={"text": "{text}"})["output"] == {"text": "SAY {TEXT} {X}"}
    assert one(shop, "on_loop", input={})["output"] == {"same": True}


def test_a_wrong_result_fails_and_secrets_are_not_kept(shop):
    wrong = one(shop, input={"text": "lie"})
    assert (wrong["outcome"], wrong["passed"], wrong["output"]) == ("invalid_output", False, {"text": 7})
    assert one(shop, input={"text": "leak"})["passed"]
    assert "credential" in ask(shop, input={"text": "sk-" + "a1B2c3D4" * 4}).json()["warnings"][0]
    assert "a1B2" not in json.dumps(history(shop))


def test_a_hang_is_said_and_blocks_nothing(both):
    shop, app = both
    hung = one(shop, input={"text": "hang"}, timeout=2)
    assert (hung["outcome"], hung["passed"]) == ("timeout", False) and "took the test" in hung["error"]
    assert shop.get(f"/api/runs/{hung['run_id']}")["environment"] == "skill-test"
    app.send_signal(signal.SIGSTOP)
    try:
        frozen = one(shop, input={"text": "a"}, timeout=0.2)
    finally:
        app.send_signal(signal.SIGCONT)
    assert frozen["run_id"] is None and "did not take" in frozen["error"]
    assert one(shop, input={"text": "a"})["passed"]
    assert history(shop)[1:3] == [frozen, hung]


def test_a_skill_defined_later_is_offered_then(both):
    shop, app = both
    refused = ask(shop, "late", input={})
    assert refused.status_code == 409 and "No connected app can run late@1.0.0" in refused.text
    app.stdin.write(b"\n")
    app.stdin.flush()
    eventually(lambda: connected(shop, "late"))
    assert one(shop, "late", input={})["passed"]


def test_keys_reach_only_their_own_apps(shop):
    test, admin = one(shop, input={"text": "a"}), as_(key(shop, "admin", "bank"))
    assert ask(shop, headers=admin, app="shop", input={}).status_code == 403
    assert "No app is connected" in ask(shop, headers=admin, input={}).json()["detail"]
    assert shop.http.get("/api/skills/repeat@1.0.0/testers", headers=admin).json() == {"testers": []}
    assert history(shop, admin) == []
    forged = {"results": [{"id": test["id"], "outcome": "error"}]}
    for app, status in (("bank", 404), ("shop", 204)):
        headers = as_(key(shop, "ingest", app))
        assert shop.http.post("/v1/sdk/skill-tests?app=shop", json=forged, headers=headers).status_code == status
    assert history(shop)[0] == test


def test_where_to_run_is_never_guessed(shop, tmp_path):
    with running_app(shop, "shop", "production", tmp_path):
        assert "'production', 'staging'" in ask(shop, "shout", input={"text": "a"}).json()["detail"]
        assert ask(shop, "shout", input={"text": "a"}, environment="production").json()["warnings"] == []


@pytest.mark.parametrize("body", [{}, {"input": {}, "suite": True}, {"input": []}, {"suite": True, "timeout": 301}])
def test_a_bad_request_is_refused(shop, body):
    assert ask(shop, **body).status_code == 422


def test_the_command_exits_as_the_tests_went(shop):
    def run(*more):
        command = [sys.executable, "-m", "spanlane", "skills", "test", "repeat@1.0.0", *more]
        return subprocess.run(command, env=shop.env, capture_output=True, text=True, timeout=60)

    good, bad = run("--input", '{"text": "ab"}'), run("--input", "{}")
    assert good.returncode == 0 and "abab" in good.stdout and "model m: unknown" in good.stdout
    assert bad.returncode == 1 and "text: is required" in bad.stdout and "staging" in bad.stderr


def test_the_app_may_be_connected_to_another_process(remote_server, tmp_path):
    register(remote_server)
    flags = remote_server.command[remote_server.command.index("--clickhouse") :]
    with Server(tmp_path, *flags) as other:
        with running_app(other, "far", "prod", tmp_path):
            test = one(remote_server, app="far", input={"text": "a", "times": 3})
            assert test["output"] == {"text": "aaa"} and history(other)[0] == test
        assert ask(remote_server, app="far", input={}).status_code == 409
