"""Skills in the SDK: the checks in this process, and what needs a server in a process of its own."""

import asyncio
import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Literal

import pytest
import spanlane_sdk as sdk
from serving import Server
from spanlane_sdk._contract import compile_fields, fill, placeholders

TEXT = {"name": "text", "type": "string", "required": True}
TAGS = {"name": "tags", "type": "array", "items": "integer", "required": False, "default": [1]}
NOTE = {"name": "note", "version": "1.0.0", "inputs": [TEXT, TAGS], "outputs": [TEXT]}


def note(function, contract=NOTE):
    return sdk.skill("note@1.0.0", contract=contract)(function)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "text: is required"),
        ((None,), {}, "text: is required"),
        ((1,), {}, "text: must be a string, not an integer"),
        (("a", [1, True]), {}, r"tags\[1\]: must be an integer, not a boolean"),
        (("a",), {"tag": 1}, "tag: is not in the contract"),
        (("a",), {"text": "b"}, "again by name"),
        (("a", [], 3), {}, "too many"),
    ],
)
def test_bad_arguments_never_reach_the_function(args, kwargs, message):
    with pytest.raises(sdk.ContractError, match=message):
        note(lambda text, tags: pytest.fail("it was called"))(*args, **kwargs)


def test_each_call_gets_its_own_default_and_its_result_unchanged():
    @note
    def grow(text, tags=()):
        tags.append(2)
        return f"{text}{tags}"

    assert [grow("a"), grow(text="a"), grow("a", [3.0])] == ["a[1, 2]", "a[1, 2]", "a[3, 2]"]


def test_results_are_checked_for_methods_and_coroutines_too():
    @dataclass
    class Note:
        text: object

    class Desk:
        @note
        async def write(self, text, tags):
            return Note(text or 0)

    assert asyncio.run(Desk().write("a")) == Note("a")
    with pytest.raises(sdk.ContractError, match="text: must be a string"):
        asyncio.run(Desk().write(""))


def test_type_hints_are_a_contract():
    @sdk.skill("hinted@1.0.0")
    def hinted(tone: Literal["dry", "warm"], ratio: float | None, words: int = 5) -> list[str]:
        return [tone, str(ratio), str(words)]

    assert hinted("dry") == ["dry", "None", "5"]
    for bad in (("cold",), ("dry", float("nan")), ("dry", 1, 1.5)):
        with pytest.raises(sdk.ContractError):
            hinted(*bad)


def test_a_contract_in_a_file(tmp_path):
    (tmp_path / "a.yaml").write_text("name: note\nversion: 1.0.0\ninputs: [{name: text, type: string, default: é}]")
    (tmp_path / "b.json").write_text(json.dumps(NOTE | {"version": "2.0.0"}))
    assert note(lambda text: text, tmp_path / "a.yaml")() == "é"
    for name, message in (("b.json", "that of note@2.0.0"), ("none.json", "FileNotFoundError")):
        with pytest.raises(sdk.SkillError, match=message):
            note(lambda text: text, tmp_path / name)("a")


def test_what_cannot_be_a_skill_is_refused_at_once():
    with pytest.raises(ValueError, match="exact version"):
        sdk.skill("note@latest")(lambda: None)
    for function in (lambda: (yield), lambda *texts: None):
        with pytest.raises(TypeError):
            note(function)


def test_a_template_interprets_only_its_own_placeholders():
    template = '{a} {{a}} {b} {a.__class__} {"k": 1} {c}'
    assert placeholders(template) == ["a", "b", "c"]
    assert fill(template, {"a": "{b}", "b": ["é"]}) == '{b} {a} ["é"] {a.__class__} {"k": 1} '
    assert compile_fields([TAGS])({"tags": None}) == {"tags": [1]}


def test_a_prompt_skill_reads_json_for_outputs_that_are_not_one_text():
    async def model(prompt):
        return prompt

    contract = NOTE | {"template": "{text}", "outputs": [TEXT, TAGS]}
    echo = sdk.prompt_skill("note@1.0.0", model=model, contract=contract)
    assert asyncio.run(echo(text='```json\n{"text": "a"}\n```')) == {"text": "a", "tags": [1]}
    with pytest.raises(sdk.ContractError, match="must be an object with text, tags"):
        asyncio.run(echo(text="Sorry."))


REGISTERING = '''
from typing import Annotated, TypedDict
class Out(TypedDict):
    text: str
@sdk.skill("note@1.0.0")
def note(text: Annotated[str, "What to say"], times: int = 2) -> Out:
    """Repeat it."""
note.register()
note.register()
try:
    sdk.skill("note@1.0.0", contract={"name": "note", "version": "1.0.0"})(lambda: None).register()
except sdk.SkillError as error:
    print(error)
'''
CALLING = """
note = sdk.skill("note@1.0.0")(lambda text, times: {"text": text * times if text else 1 / times})
absent = sdk.skill("absent@1.0.0")(lambda: None)
with sdk.run() as run:
    for call in (lambda: note("a"), lambda: note(1), lambda: note(""), lambda: note("", 0), absent):
        try:
            print(call())
        except Exception as error:
            print(type(error).__name__)
"""


def test_register_call_and_carry_on_while_the_server_is_down(tmp_path):
    def run(code):
        command = [sys.executable, "-c", f"import spanlane_sdk as sdk\nsdk.init('desk')\n{code}"]
        env = server.env | {"SPANLANE_CACHE": str(tmp_path / "cache")}
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout

    printed = ["{'text': 'aa'}", "ContractError", "ContractError", "ZeroDivisionError", "SkillError"]
    with Server(tmp_path / "data") as server:
        assert "exists with other content" in run(REGISTERING)
        stored = server.get("/api/skills/note@1.0.0")
        assert (stored["description"], stored["outputs"]) == ("Repeat it.", [TEXT])
        assert stored["inputs"][0] == TEXT | {"description": "What to say"}
        assert run(CALLING + "assert sdk.flush(30)").splitlines() == printed
        steps = server.sql(
            "SELECT SpanAttributes['agent.skill'] AS skill, SpanAttributes['spanlane.skill.outcome'] AS outcome, "
            "SpanAttributes['gen_ai.tool.call.arguments'] AS given "
            "FROM otel_traces WHERE skill != '' ORDER BY Timestamp"
        )
    assert [step["outcome"] for step in steps] == ["ok", "invalid_input", "invalid_output", "error", "load_failed"]
    assert (steps[0]["skill"], steps[0]["given"]) == ("note@1.0.0", '{"text":"a","times":2}')
    assert run(CALLING).splitlines() == printed
