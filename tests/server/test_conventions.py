"""Conventions as files, rules that see no keys, and the reasons that a step gives for how it was read."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from recorded import CASES, _read, each_case, run_of, traces_of
from sketch import request, step
from spanlane.analysis.reasons import read_as
from spanlane.ingest.prepare import prepare
from spanlane.normalize import frameworks, plan
from spanlane.normalize.convention import FIELDS, BadConvention, load
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.pointers import follow
from spanlane.normalize.reasons import reasons_for
from truth import requests_of, truths_of

ROOT = Path(__file__).parents[2]


@pytest.fixture
def documented(tmp_path, monkeypatch):
    """The example in the docs, saved as Notepad would, is the only convention."""
    page = (ROOT / "docs/internals/development.md").read_text()
    example = re.search(r'```toml\n(title = "Acme".*?)```', page, re.S)[1]
    (tmp_path / "acme.toml").write_text(example, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setattr(plan, "CONVENTIONS", [load(tmp_path / "acme.toml")])
    yield
    plan.PLANS.forget()


def read(name, attributes):
    body = json.dumps(request(step(name, 0, 1, attributes=attributes))).encode()
    return reasons_for(prepare(body, "traces", True, "")[0].records[0])


def test_the_documented_convention_reads_a_call_and_a_tool(documented):
    facts, reasons = read(
        "ask",
        {
            "acme.type": "Generation",
            "acme.request": '{"options": {"model": "m-1"}}',
            "acme.response": '{"choices": [{"text": "Yes."}]}',
            "acme.prompt.0.role": "user",
            "acme.prompt.0.content": "Is it?",
        },
    )
    assert (facts.kind, facts.model, facts.input, facts.output) == ("llm", "m-1", "Is it?", "Yes.")
    assert reasons[0].text == 'Acme: acme.type is "Generation", so the kind is llm.'
    assert "model is in acme.request#options.model" in reasons[1].text
    facts, _ = read("run tool lookup", {"acme.type": "generation", "acme.request": "not JSON"})
    assert (facts.kind, facts.tool) == ("tool", "lookup")


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.0.b", "1"), ("a.-1", "x"), ("c.d", "dots"), ("e.f", "inner"), ("a.0", '{"b":1}')]
    + [(path, "") for path in ("a.2", "a.b", "a.0.b.c", "none", "missing.x")],
)
def test_paths_into_json(path, text):
    assert follow({"a": [{"b": 1}, "x"], "c.d": "dots", "e": '{"f": "inner"}', "none": None}, path) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fields", "isn't valid TOML"),
        ("[feilds]", "Did you mean 'fields'"),
        ('[fields]\nmodle = "m"', "Did you mean 'model'"),
        ("[fields]\nmodel = 3", "model in [fields] must be a text"),
        ('[when]\nscopes = ""', "none of them empty"),
        ('fields = "m"', "[fields] must be a table"),
        ('rank = "1"', "whole number"),
        ('[kinds.acme.type]\nx = "llm"', "Put quotes around"),
        ('[kinds.type]\nx = "banana"', "Use one of: agent, llm"),
        ('[span_names]\n"*a*b*" = "tool"', "at most"),
    ],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(BadConvention, match=f"mine.toml.*{re.escape(message)}"):
        load(tmp_path / "mine.toml")


def test_rules_name_no_attribute_and_only_what_conventions_declare():
    keys = {key for each in CONVENTIONS for name in FIELDS for key in getattr(each.fields, name) if "." in key}
    details = {name for each in CONVENTIONS for name in each.details}
    for path in Path(frameworks.__file__).parent.glob("*.py"):
        source = path.read_text()
        texts = {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
        assert not texts & keys and ".attributes" not in source, path.name
        assert set(re.findall(r'\.detail\("(\w+)"', source)) <= details, path.name
        assert set(re.findall(r'\.field\("(\w+)"', source)) <= set(FIELDS), path.name
    for rule in frameworks.RULES:
        assert rule.reason and set(rule.conventions) <= {each.name for each in CONVENTIONS}, rule.name


@each_case
def test_every_step_has_reasons_that_end_in_its_kind(case):
    for run_id in traces_of(case):
        whole = run_of(case, run_id)
        for shown, source in zip(whole.steps, whole.sources, strict=True):
            reasons = read_as(shown, source, _read(case)[1][run_id, shown.span_id])
            assert reasons, shown.name
            kinds = [(each.by, found[1]) for each in reasons if (found := re.search(r"kind is (\w+)\.$", each.text))]
            if kinds and (kinds[-1][0] == "run" or all(each.by != "rule" for each in reasons)):
                assert kinds[-1][1] == shown.kind, (shown.name, reasons)


@pytest.fixture(scope="module")
def smolagent(server):
    """The ids of a run and of its agent's span."""
    case = next(case for case in CASES if case.name == "smolagents+openinference")
    for signal, body in requests_of(case):
        server.http.post(f"/v1/{signal}", content=body, headers={"Content-Type": "application/json"}).raise_for_status()
    server.settle()
    run_id = truths_of(case)[0]["trace_id"]
    agent = next(each for each in run_of(case, run_id).steps if each.kind == "agent")
    return run_id, agent.span_id


def test_the_api_names_the_convention_and_the_rule(server, smolagent):
    run_id, span_id = smolagent
    reasons = server.http.get(f"/api/runs/{run_id}/spans/{span_id}").json()["read_as"]
    assert (reasons[0]["by"], reasons[0]["name"]) == ("convention", "openinference")
    assert any(each["by"] == "rule" and each["text"] for each in reasons)


def test_the_page_and_the_terminal_show_the_reasons(page, server, smolagent):
    run_id, span_id = smolagent
    said = 'OpenInference: openinference.span.kind is "AGENT", so the kind is agent.'
    page.goto(f"{server.url}/#/runs/{run_id}?span={span_id}")
    page.get_by_text("How it was read").click()
    expect(page.get_by_role("complementary", name="Step")).to_contain_text(said)
    command = [sys.executable, "-m", "spanlane", "show", run_id, "--span", span_id]
    environment = os.environ | {"SPANLANE_URL": server.url}
    assert said in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
