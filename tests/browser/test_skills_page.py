"""The inspector's skills pages, in a browser, with real apps on the SDK."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from serving import Server, eventually
from spans import new_id, send, span

MARKUP = '<img src=x onerror="alert(1)"><b>'
ADMIN = "the-admin-key"
PERSON = {"type": "object", "properties": [{"name": "age", "type": "integer", "minimum": 0}]}

SECOND_VERSION = """\
name: shorten
version: 2.0.0
inputs:
  - {name: text, type: string, required: true}
  - {name: max_words, type: integer, required: true}
outputs:
  - {name: short, type: string}
"""

APP = """
import sys, threading
import spanlane_sdk as spanlane

name, version = sys.argv[1:]
spanlane.init(name, environment="production")

@spanlane.skill(f"shorten@{version}")
def shorten(text, max_words):
    if text == "hang":
        threading.Event().wait()
    return " ".join(text.split(" ")[:max_words])

with spanlane.run("note"), spanlane.agent("writer"):
    shorten("one two three", 2)
spanlane.accept_tests(tools=["glossary"])
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("skills-page"), key=ADMIN) as running:
        yield running


@pytest.fixture
def visit(registry, page, expected_errors):
    expected_errors.append("401")

    def visit(path, key=ADMIN):
        page.goto(f"{registry.url}/#/{path}")
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")

    return visit


@contextmanager
def app(registry, name, version):
    with subprocess.Popen(
        [sys.executable, "-c", APP, name, version], env=registry.env, stdin=subprocess.PIPE
    ) as process:
        try:
            yield
        finally:
            process.kill()


def register(registry, name, version="1.0.0", **more):
    skill = {"name": name, "version": version, "inputs": [], "outputs": []} | more
    return registry.http.post("/api/skills", json=skill).raise_for_status().json()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def fill(within, **values):
    for label, value in values.items():
        within.get_by_label(label).first.fill(value)


def test_a_skill_is_registered_tested_upgraded_and_watched(registry, page, visit, expected_errors):
    expected_errors += ["422", "409"]
    visit("runs")
    press(page, "Skills", "link")
    press(page, "Register a skill", "link")
    fill(page, Name="shorten", Description=MARKUP, Tools="glossary")
    inputs = page.get_by_role("group", name="input")
    fill(inputs.first, Name="text")
    press(page, "Add an input")
    inputs.last.get_by_label("Type").select_option("integer")
    fill(inputs.last, Name="max_words", Default="2.5")
    fill(page.get_by_role("group", name="output"), Name="short")
    press(page, "Add an example")
    example = {"Input": json.dumps({"text": "早上好 to you", "max_words": 1}), "Output": '{"short": "早上好"}'}
    fill(page.get_by_role("group", name="example"), **example)
    press(page, "Register")
    expect(page.get_by_role("alert")).to_contain_text("must be an integer")
    expect(inputs.last.get_by_label("Default")).to_have_attribute("aria-invalid", "true")
    expect(inputs.last.get_by_label("Default")).to_be_focused()
    fill(inputs.last, Default="2")
    press(page, "Register")
    expect(page).to_have_url(re.compile(r"#/skills/shorten@1\.0\.0$"))
    expect(page.get_by_text(MARKUP)).to_be_visible()
    press(page, "JSON Schema", "tab")
    assert json.loads(page.locator(".sides pre").first.inner_text())["required"] == ["text"]

    press(page, "Test", "tab")
    nobody, outcome = page.get_by_text("No app is connected that can test"), page.locator(".outcome")
    expect(nobody).to_be_visible()
    press(page, "Run all")
    expect(outcome).to_contain_text("No app is connected for tests")
    with app(registry, "notes", "1.0.0"):
        expect(nobody).to_be_hidden()
        press(page, "Example 1")
        expect(page.get_by_label("max_words")).to_have_value("1")
        fill(page, text=f"{MARKUP} and more", max_words="3")
        press(page, "Run")
        expect(outcome).to_contain_text("1 of 1 test passed")
        assert json.loads(outcome.locator("pre").nth(1).inner_text()) == {"short": MARKUP}
        expect(outcome).to_contain_text("tool glossary: available")
        press(page, "Run all")
        expect(outcome.get_by_role("heading")).to_have_text(re.compile(r"^(\d+) of \1 tests passed"))
        expect(page.locator(".history .result")).to_have_count(outcome.locator(".result").count() + 1)
        fill(page, text="hang", Seconds="1")
        press(page, "Run")
        expect(outcome).to_contain_text("The app did not answer in time")
        page.locator(".history .result", has_text="and more").get_by_role("link", name="Open run").click()
        expect(page.get_by_text("skill-test").first).to_be_visible()

    page.goto(f"{registry.url}/#/skills/new?by=file")
    upload = {"name": "shorten.yaml", "mimeType": "application/yaml", "buffer": SECOND_VERSION.encode()}
    page.get_by_label("A YAML or JSON file").set_input_files(upload)
    press(page, "Register")
    expect(page.get_by_role("alert")).to_contain_text("writer in notes: 1 call of 1.0.0")
    press(page, "Register anyway")
    press(page, "Difference", "tab")
    expect(page.get_by_role("alert")).to_contain_text("Moving from 1.0.0 to 2.0.0 breaks callers")
    press(page, "Usage", "tab")
    expect(page.locator(".versions tr", has_text="2.0.0")).to_contain_text("unused")

    with app(registry, "mail", "2.0.0"):
        eventually(lambda: len(registry.get("/api/skills/usage", name="shorten")["usage"]) == 2)
    page.reload()
    users = page.locator(".users tbody tr")
    expect(users).to_have_count(2)
    assert [row.split("\t") for row in users.all_inner_texts()] == [
        ["1.0.0", "notes", "writer", "1", "0"],
        ["2.0.0", "mail", "writer", "1", "0"],
    ]
    page.locator(".versions tr", has_text="2.0.0").get_by_title("Show the runs").click()
    expect(page.locator("td.app")).to_have_text(["mail"])


def test_a_new_version_starts_as_an_exact_copy(registry, page, visit, expected_errors):
    expected_errors += ["409", "422"]
    first = register(
        registry,
        "greet",
        description=f"Two\nlines {MARKUP}",
        inputs=[
            {"name": "tone", "type": "string", "default": "", "enum": ["", "warm, kind"]},
            {"name": "sizes", "type": "array", "items": "number", "default": [1.5]},
            {"name": "to", "type": "array", "required": False, "max_length": 3, "items": PERSON},
            {"name": "ranks", "type": "object", "default": {}, "values": {"type": "number", "exclusive_minimum": 0}},
            {"name": "loud", "type": "boolean", "default": False},
        ],
        outputs=[{"name": "text", "type": "string"}],
        examples=[{"input": {"loud": True}, "output": {"text": MARKUP}}],
        dependencies={"services": ["a, b"]},
        template="Greet {{them}} in a {tone} tone\n",
    )
    visit("skills/greet@1.0.0")
    press(page, "New version", "link")
    expect(page.get_by_role("heading", name="New version, from")).to_be_visible()
    page.get_by_label("Version").fill("1.1.0")
    press(page, "Register")
    press(page, "Difference", "tab")
    expect(page.get_by_text("does not break callers")).to_be_visible()
    assert registry.get("/api/skills/greet@1.1.0") | {"version": "1.0.0", "created_at": first["created_at"]} == first

    press(page, "New version", "link")
    expect(page.get_by_role("heading", name="New version, from")).to_be_visible()
    age = page.get_by_role("group", name="property")
    fill(age, **{"At least": "5", "At most": "4"})
    fill(page, Version="1.0.0")
    press(page, "Register")
    expect(page.get_by_role("alert")).to_contain_text("inputs[2].items.properties[0].maximum: no value lies between")
    expect(age.get_by_label("At most")).to_be_focused()
    fill(age, **{"At least": "0", "At most": ""})
    fill(page, Version="1.0.0", Template="Other words")
    press(page, "Register")
    expect(page.get_by_role("alert")).to_contain_text("A version never changes")
    expect(page.get_by_label("Version")).to_have_attribute("aria-invalid", "true")

    press(page, "Paste text", "tab")
    fill(page, YAML="name: [")
    press(page, "Register")
    expect(page.get_by_role("alert")).to_be_visible()
    fill(page, YAML=f"---\nname: pasted\ndescription: From a SKILL.md\n---\nSay {MARKUP}\n")
    press(page, "Register")
    expect(page.locator("pre", has_text=f"Say {MARKUP}")).to_be_visible()


def test_a_viewer_searches_and_follows_dependencies_without_an_admins_controls(registry, page, visit):
    for patch in range(201):
        register(registry, "many", f"1.0.{patch}", dependencies={"skills": ["base@1.0.0"]})
    register(registry, "base")
    register(registry, "hen", dependencies={"skills": ["egg@1.0.0", "gone@1.0.0"], "models": [MARKUP]})
    register(registry, "egg", dependencies={"skills": ["hen@1.0.0"]})
    visit("skills?q=many", registry.http.post("/api/keys", json={"role": "viewer"}).json()["key"])
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_role("link", name="· unused")).to_have_count(200)
    expect(page.get_by_role("link", name="Register a skill")).to_have_count(0)
    press(page, "Next page")
    expect(page.locator(".chips a")).to_have_text(["1.0.0 · unused"])

    page.get_by_role("button", name="Unused").click()
    page.get_by_label("Search skills").fill("hen")
    page.keyboard.press("Enter")
    press(page, "hen", "link")
    press(page, "Dependencies", "tab")
    assert page.get_by_role("tab", name="Test").count() == page.get_by_role("link", name="New version").count() == 0
    expect(page.locator(".node.missing")).to_contain_text("gone@1.0.0")
    expect(page.locator(".node", has_text=MARKUP)).to_be_visible()
    expect(page.locator(".graph path.failed")).to_have_count(2)
    page.locator(".graph a", has_text="egg").click()
    expect(page.locator(".node.own")).to_contain_text("egg@1.0.0")
    page.goto(f"{registry.url}/#/skills/base@1.0.0?tab=dependencies")
    expect(page.get_by_text("Only the nearest 200 of 202 nodes")).to_be_visible()
    expect(page.locator(".node")).to_have_count(200)
    page.goto(f"{registry.url}/#/skills/new")
    expect(page.get_by_text("Only an admin can register a skill")).to_be_visible()


def call(registry, *refs):
    run = new_id()
    spans = [span(run, 1), *(span(run, n, 1, attributes={"agent.skill": ref}) for n, ref in enumerate(refs, 2))]
    send(registry, spans, app="shop")
    registry.settle()


def test_a_breaking_version_is_registered_only_after_a_warning(registry, page, visit):
    size = {"name": "size", "type": "string", "default": "5", "enum": ["5", "7"]}
    register(registry, "crop", "0.9.0")
    register(registry, "crop", inputs=[size])
    register(registry, "album", dependencies={"skills": ["crop@1.0.0"]})
    register(registry, "frame", dependencies={"skills": ["crop@0.9.0"]})
    call(registry, "crop@1.0.0", "crop@1.0.0", "crop@0.9.0")
    visit("skills/new?from=crop@1.0.0")
    posted = []
    page.on("request", lambda sent: sent.method == "POST" and "/api/skills" in sent.url and posted.append(sent.url))
    page.get_by_label("Version").fill("1.1.0")
    page.keyboard.press("Enter")
    page.get_by_label("Type").select_option("integer")
    assert posted == []

    press(page, "Register")
    warning = page.get_by_role("alert")
    expect(warning).to_contain_text("crop@1.1.0 breaks callers of 1.0.0")
    # Callers of 0.9.0 pass no size, so the new version suits them.
    changes = [re.compile("changes type from string to integer"), re.compile("refuses values")]
    expect(warning.get_by_role("listitem")).to_have_text([*changes, "shop: 2 calls of 1.0.0", "The skill album@1.0.0"])
    expect(page.get_by_role("button", name="Register anyway")).to_be_in_viewport()
    assert registry.http.get("/api/skills/crop@1.1.0").status_code == 404
    page.get_by_label("Version").fill("2.0.0")
    expect(warning).to_have_count(0)
    press(page, "Register")
    press(page, "Register anyway")
    expect(page).to_have_url(re.compile(r"#/skills/crop@2\.0\.0$"))
    (stored,) = registry.get("/api/skills/crop@2.0.0")["inputs"]
    assert (stored["type"], stored["default"], stored["enum"]) == ("integer", 5, [5, 7])


def test_a_version_that_an_app_declares_is_shown_with_that_app(registry, page, visit):
    register(registry, "trim", inputs=[{"name": "size", "type": "string", "required": True}], outputs=[])
    declaration = {"environment": "production", "skills": ["trim@1.0.0"]}
    registry.http.post("/v1/sdk/skill-declarations?app=<b>shop", json=declaration).raise_for_status()
    visit("skills?q=trim")
    expect(page.locator(".chips a")).to_have_text(["1.0.0 · declared by <b>shop"])
    page.goto(f"{registry.url}/#/skills/trim@1.0.0?tab=usage")
    expect(page.locator(".versions")).to_contain_text("declared, not called")
    expect(page.locator(".declared td")).to_have_text(["1.0.0", "<b>shop", "production"])
    page.goto(f"{registry.url}/#/skills/new?from=trim@1.0.0")
    page.get_by_label("Version").fill("2.0.0")
    page.get_by_label("Type").select_option("integer")
    press(page, "Register")
    expect(page.get_by_role("alert")).to_contain_text("<b>shop (production) declares 1.0.0")


def test_a_declared_version_that_is_not_registered_has_no_link(registry, page, visit):
    register(registry, "pad")
    declaration = {"environment": "production", "skills": ["pad@1.0.0", "pad@2.0.0"]}
    registry.http.post("/v1/sdk/skill-declarations?app=shop", json=declaration).raise_for_status()
    visit("skills/pad@1.0.0?tab=usage")
    expect(page.locator(".versions td:first-child")).to_have_text(["1.0.0", "2.0.0 not registered"])
    expect(page.locator(".versions a")).to_have_text(["1.0.0"])


def test_a_skill_that_is_called_but_not_registered_is_listed(registry, page, visit):
    register(registry, "stray_known")
    call(registry, "stray@1.0.0", "stray@1.0.0", "stray@2.0.0", "stray_known@1.0.0", "elsewhere@1.0.0")
    visit("skills?q=stray")
    rows = page.locator("tbody tr")
    expect(rows).to_have_text([re.compile("stray_known.*function"), re.compile("stray3 calls from shopnot registered")])
    expect(rows.last.locator(".chips a")).to_have_text(["1.0.0 · 2 calls", "2.0.0 · 1 call"])
    press(page, "2.0.0 · 1 call", "link")
    expect(page.locator("td.app")).to_have_text(["shop"])
