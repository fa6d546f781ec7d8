"""The registry: reading contracts, immutable versions, diffs, graphs and the command line."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest
from serving import Server
from spanlane.features.skills.contract import read
from spanlane.features.skills.diff import diff
from spanlane.features.skills.graph import graph
from spanlane.features.skills.registry import Registry
from spanlane.store.engines.remote import RemoteEngine
from spans import new_id

NOTE = re.search(
    r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/reference/skills.md").read_text("utf-8"), re.S
)[1]
HEAD = "name: a\nversion: 1.0.0\n"
NONE = {"inputs": [], "outputs": []}
KEY = "sk-" + "a1B2" * 8
LAUGHS = "k0: &k0 [x, x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}, *k{n}, *k{n}]\n" for n in range(25))


def skill(text=""):
    none = "".join(f"{side}: []\n" for side in NONE if f"{side}:" not in text)
    return read((HEAD + none + text).encode())


def post(server, name, version="1.0.0", **more):
    return server.http.post("/api/skills", json={"name": name, "version": version, **NONE, **more})


@pytest.mark.parametrize(
    ("text", "field", "fix"),
    [
        ("name: a\nversion: 1.0", "version", "such as 1.0.0"),
        ('{"name": "a", "version": 2.1}', "version", "such as 2.1.0"),
        ("version: 1.0.0", "name", "letters"),
        ("", "body", "one skill"),
        ('{"name": "a", "name": "b"}', "name", "twice"),
        ('{"name": "a", "version": None}', "body", "not valid JSON"),
        ('{"name": "\\ud800"}', "name", "surrogate"),
        (HEAD + "input: []", "input", "Did you mean inputs?"),
        (HEAD + "inputs: [{name: x, type: string, requried: no}]", "inputs[0].requried", "Did you mean required?"),
        (HEAD + "inputs: [{name: x, type: string, type: number}]", "inputs[0].type", "twice"),
        (HEAD + "inputs: [{name: x, type: float}]", "inputs[0].type", "Did you mean number?"),
        (HEAD + "inputs: [{name: x, type: string}, {name: x, type: string}]", "inputs[1].name", "twice"),
        (HEAD + "inputs: [{name: x, type: integer, default: many}]", "inputs[0].default", "must be an integer"),
        (HEAD + "inputs: [{name: x, type: integer, default: 010}]", "inputs[0].default", "must be an integer"),
        (HEAD + "inputs: [{name: x, type: string, enum: [a], default: b}]", "inputs[0].default", "one of"),
        (HEAD + "inputs: [{name: x, type: string, required: true, default: b}]", "inputs[0].default", "required: f"),
        (HEAD, "inputs", "inputs: []"),
        (HEAD + "inputs: []", "outputs", "outputs: []"),
        (HEAD + "inputs: [{name: x, type: string, maxLength: 3}]", "inputs[0].maxLength", "Did you mean max_length?"),
        (HEAD + "inputs: [{name: x, type: string, maximum: 3}]", "inputs[0].maximum", "max_length"),
        (HEAD + "inputs: [{name: x, type: integer, minimum: 3, maximum: 2}]", "inputs[0].maximum", "no value"),
        (HEAD + "inputs: [{name: x, type: string, min_length: 1000000}]", "inputs", "Lower a min_length"),
        (HEAD + "inputs: [{name: x, type: object, properties: {a: b}}]", "inputs[0].properties", "list of fields"),
        (HEAD + "inputs: [{name: x, type: array, items: {type: int}}]", "inputs[0].items.type", "integer"),
        (HEAD + "inputs: [{name: x, type: object, values: integer, default: {a: b}}]", "inputs[0].default.a", "an int"),
        (HEAD + "inputs:\n\t- {name: x}", "body", "spaces, not tabs"),
        (f"```yaml\n{HEAD}```", "body", "Remove the ```"),
        ("name:\xa0a\nversion: 1.0.0", "body", "no-break"),
        (HEAD + "dependencies: {skills: [b@latest]}", "dependencies.skills[0]", "b@1.0.0"),
        (HEAD + "description: !!binary aGk=", "body", "tags"),
        (HEAD + "---\n" + HEAD, "body", "one skill at a time"),
        (HEAD + "template: {text}", "template", "quote"),
        (NOTE.replace("{text}", "{txt}"), "template", "Did you mean text?"),
        (NOTE.replace("{text}", "{{ text }}"), "template", "Write {text}"),
        (NOTE.replace("max_words: 5", "max_words: 5.5"), "examples[0].input.max_words", "integer"),
        (NOTE.replace("{translation:", "{translaton:"), "examples[0].output.translaton", "Did you mean translation?"),
        (NOTE.replace('text: "早上好", ', ""), "examples[0].input.text", "required"),
        (NOTE.replace("into English", KEY), "template", "credential"),
        (HEAD + "dependencies: {services: ['postgres://u:hunter2@db']}", "dependencies.services[0]", "credential"),
        (HEAD + "inputs: [{name: password, type: string, default: hunter}]", "inputs[0].default", "credential"),
        pytest.param(HEAD + "#" * 300_000, "body", "256 KiB", id="huge"),
        pytest.param("[" * 200_000, "body", "32 levels", id="deep JSON"),
        pytest.param("a: " + "[" * 200_000, "body", "nest", id="deep YAML"),
        pytest.param("a: " + "[" * 40 + "]" * 40, "body", "32 levels", id="just too deep"),
        pytest.param(LAUGHS, "body", "aliases", id="aliases"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 9000}]", "body", "aliases", id="long aliases"),
        ("a: &a [*a]", "body", "anchor"),
    ],
)
def test_an_error_names_the_field_and_the_fix(server, text, field, fix):
    reply = server.http.post("/api/skills", content=text)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert fix in reply.json()["detail"]
    assert KEY not in reply.text


def test_bare_words_take_their_fields_type():
    words = ["no", "1.10", "2026-01-02", "0123", "1e3", "12:30", "true"]
    found = skill(f"""
inputs:
  - &text {{name: on, type: string, enum: [{", ".join(words)}], default: no}}
  - {{<<: *text, name: other, default: 1.10}}
  - {{name: flag, type: boolean, required: no, default: no}}
  - {{name: ids, type: array, items: string, default: [007, 1.10]}}
  - {{name: any, type: object, default: {{no: no, day: 2026-01-02, id: 0123, n: 1.5, t: true}}}}
""")
    assert found.inputs[0]["enum"] == words
    assert [field["default"] for field in found.inputs] == [
        *("no", "1.10", False, ["007", "1.10"]),
        {"no": "no", "day": "2026-01-02", "id": "0123", "n": 1.5, "t": True},
    ]


@pytest.mark.parametrize("text", ["<secret>", "$API_KEY", 'password: "{pw}"', "redis://u:${PW}@db", "api_key=<yours>"])
def test_a_stand_in_is_no_credential(text):
    name = "text" if ":" in text or "=" in text else "password"
    assert skill(f"inputs: [{{name: {name}, type: string, default: '{text}'}}]").inputs[0]["default"] == text


def test_skill_md_is_a_prompt_skill():
    found = read(b"---\r\nname: pdf-x\r\ndescription: no\r\nmetadata:\r\n  version: 1.10\r\n---\r\nSay {a}\r\n---\r\n")
    assert (found.ref, found.description, found.template) == ("pdf-x@1.10.0", "no", "Say {{a}}\n---\n\n{request}")


def test_other_spellings_are_the_same_again_and_other_content_is_not(either):
    text = NOTE.replace("translate_note", name := f"n{new_id()}")
    first = either.http.post("/api/skills", content=text)
    assert first.status_code == 201
    for body in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        f"---\n{text}".encode("utf-16"),
        text.replace(", required: true", "").replace("200", "200.0").replace(", services: []", ""),
        json.dumps(first.json(), sort_keys=True, indent="\t"),
    ):
        again = either.http.post("/api/skills", content=body)
        assert (again.status_code, again.json()) == (200, first.json())
    other = either.http.post("/api/skills", content=text.replace("200", "201"))
    assert (other.status_code, "inputs.max_words.default" in other.text) == (409, True)
    assert either.get(f"/api/skills/{name}@1.0.0") == either.get(f"/v1/sdk/skills/{name}@1.0.0") == first.json()
    statuses = [either.http.get(f"/api/skills/{name}{end}").status_code for end in ("", "@1.0", "@latest", "@1.0.1")]
    assert statuses == [422, 422, 422, 404]
    schema = jsonschema.Draft202012Validator(either.get(f"/api/skills/{name}@1.0.0/schema")["input"])
    cases = {"text": ""}, {}, {"text": 1}, {"text": "", "more": 1}
    assert [schema.is_valid(case) for case in cases] == [True, False, False, False]


def race(servers):
    name = f"n{new_id()}"
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: post(servers[n % len(servers)], name, description=f"'\\{n}"), range(8)))
    assert sorted(reply.status_code for reply in replies) == [201] + [409] * 7
    [winner] = [reply.json() for reply in replies if reply.status_code == 201]
    for server in servers:
        assert server.get(f"/api/skills/{name}@1.0.0") == winner
        assert [found["description"] for found in server.get("/api/skills", q=name)["skills"]] == [
            winner["description"]
        ]


def test_a_race_in_one_process_has_one_winner(server):
    for _ in range(5):
        race([server])


def test_a_race_across_processes_has_one_winner(remote_server, tmp_path):
    url = remote_server.command[remote_server.command.index("--clickhouse") + 1]
    with Server(tmp_path, "--clickhouse", url) as other:
        for _ in range(5):
            race([remote_server, other])

    class Overtaken(RemoteEngine):
        """Another process registers between this one's look and its insert."""

        def execute(self, sql, params=None):
            assert post(remote_server, "overtaken", description="first").status_code == 201
            super().execute(sql, params)

    engine = Overtaken(url)
    stored, is_new = Registry(engine).add(
        read(b"{name: overtaken, version: 1.0.0, description: second, inputs: [], outputs: []}")
    )
    assert (stored.description, is_new) == ("first", False)
    assert engine.query("SELECT ref FROM spanlane_store.skills WHERE ref = 'overtaken@1.0.0'").num_rows == 1
    engine.close()


def test_versions_outlive_a_restart_and_a_sender_can_only_confirm_one(tmp_path):
    with Server(tmp_path, key="the-admin-key") as server:
        key = server.http.post("/api/keys", json={"role": "ingest", "apps": ["shop"]}).json()["key"]

        def declare(text):
            headers = {"Authorization": f"Bearer {key}"}
            return server.http.post("/v1/sdk/skills", content=text, headers=headers).status_code

        assert declare(NOTE) == 403
        assert server.http.post("/v1/sdk/skills", content=NOTE).status_code == 201
        server.kill()
        server.start()
        assert (declare(NOTE), declare(NOTE.replace("200", "9"))) == (200, 409)


def test_the_list_is_paged_with_the_highest_version_first(server):
    name, versions = f"n{new_id()}", ["1.10.0", "1.10.0-rc.10", "1.10.0-rc.2", "1.9.0"]
    for version in sorted(versions):
        post(server, name, version).raise_for_status()
    first = server.get("/api/skills", q=name.upper(), limit=3)
    second = server.get("/api/skills", q=name, cursor=first["next"])
    assert ([found["version"] for found in first["skills"] + second["skills"]], second["next"]) == (versions, None)


@pytest.mark.parametrize(
    ("old", "new", "breaks_as_input", "breaks_as_output"),
    [
        ("string", None, True, True),
        (None, "string", True, False),
        (None, "string, default: a", False, False),
        ("string", "integer", True, True),
        ("integer", "number", False, True),
        ("number", "integer", True, False),
        ("string", "string, required: false", False, True),
        ("string, required: false", "string", True, False),
        ("string", "string, default: a", False, False),
        ("string, default: a", "string, required: false", False, True),
        ("string, default: a", "string, default: b", False, False),
        ("string", "string, enum: [a]", True, False),
        ("string, enum: [a]", "string, enum: [a, b]", False, True),
        ("string, enum: [a, b]", "string, enum: [b, a]", False, False),
        ("array", "array, items: string", True, False),
        ("array, items: integer", "array, items: number", False, True),
        ("string", "string, max_length: 5", True, False),
        ("string, max_length: 5", "string, max_length: 6", False, True),
        ("string, enum: [ab]", "string, enum: [ab], max_length: 2", False, False),
        ("integer, minimum: 1", "integer, exclusive_minimum: 0", False, False),
        ("number, minimum: 0", "number, exclusive_minimum: 0", True, False),
        ("array, items: string", "array, items: {type: string, min_length: 1}", True, False),
        ("object", "object, values: string", True, False),
        ("string", "any", False, True),
        ("object", "object, properties: [{name: a, type: string}]", True, False),
        (
            "object, properties: [{name: a, type: integer}]",
            "object, properties: [{name: a, type: number}]",
            False,
            True,
        ),
        ("object, default: {a: 1}", "object, default: {a: true}", False, False),
    ],
)
def test_the_verdict_on_a_field(old, new, breaks_as_input, breaks_as_output):
    for side, breaks in (("inputs", breaks_as_input), ("outputs", breaks_as_output)):
        found = diff(*(skill(f"{side}: [{{name: x, type: {kind}}}]" if kind else "") for kind in (old, new)))
        assert (found.breaking, bool(found.changes)) == (breaks, True)


def test_the_graph_has_cycles_missing_skills_and_dependants():
    needs = {"a": "b", "b": "cx", "c": "b", "top": "a", "over": ["top", "aside"], "aside": ""}
    skills = [
        read(
            json.dumps(
                NONE | {"name": name, "version": "1.0.0", "dependencies": {"tools": [name], "skills": refs}}
            ).encode()
        )
        for name, refs in ((name, [f"{other}@1.0.0" for other in others]) for name, others in needs.items())
    ]
    found = graph(skills[0], skills)
    assert {node.id.removesuffix("@1.0.0") for node in found.nodes} == {
        *("a", "b", "c", "x", "top", "over", "tool:a", "tool:b", "tool:c")
    }
    assert [node.id for node in found.nodes if node.missing] == ["x@1.0.0"]
    assert {(edge.source[0], edge.to[0]) for edge in found.edges if edge.cycle} == {("b", "c"), ("c", "b")}


def test_the_command_line(server, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "spanlane", "skills", *arguments]
        done = subprocess.run(command, env=server.env, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    name = f"n{new_id()}"
    text = NOTE.replace("translate_note", name).replace("Translate a short note", r'"[red]\e[2J"')
    files = {"bad": "name: a", "one": text, "two": text.replace("1.0.0", "2.0.0").replace("max_words", "limit")}
    for file, content in files.items():
        (tmp_path / file).write_text(content, "utf-8")
    declaration = {"environment": "production", "skills": [f"{name}@1.0.0"]}
    server.http.post("/v1/sdk/skill-declarations?app=desk", json=declaration).raise_for_status()
    code, said = run("add", *files)
    assert (code, said.count("Registered"), "bad: version: give three" in said) == (1, 2, True)
    assert "2.0.0 breaks callers of 1.0.0:\n  The input max_words is gone" in said
    assert "desk (production) declares 1.0.0" in said
    assert run("list", name)[1].count(r"[red]\u001b[2J") == 2
    assert "max_words: integer, optional, default 200" in run("show", f"{name}@1.0.0")[1]
    code, said = run("diff", f"{name}@1.0.0", "2.0.0", "--check")
    assert (code, "The input max_words is gone" in said) == (1, True)


def test_a_preview_compares_with_the_version_below_and_registers_nothing(server):
    name, text = f"s{new_id()}", [{"name": "text", "type": "string"}]
    post(server, name, "1.9.0", inputs=text).raise_for_status()
    post(server, name, "1.10.0").raise_for_status()

    def preview(version, **more):
        found = server.http.post("/api/skills/preview", json={"name": name, "version": version, **NONE, **more}).json()
        return found["previous"], [change["path"] for change in found["breaking_changes"]]

    assert preview("1.9.1") == ("1.9.0", ["inputs.text"])
    assert preview("1.9.1", inputs=text) == ("1.9.0", [])
    assert preview("2.0.0") == ("1.10.0", [])
    assert preview("1.0.0") == preview("1.10.0") == (None, [])
    assert len(server.get("/api/skills", q=name)["skills"]) == 2
    refused = server.http.post("/api/skills/preview", json={"name": name, "version": "soon"})
    assert (refused.status_code, refused.json()["field"]) == (422, "version")
