"""Contracts that describe the whole value: checks, hints, generated cases, and versions from before them."""

import json
import random
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated, Literal, NotRequired

import jsonschema
import pytest
import spanlane_sdk as sdk
from annotated_types import Gt, Len
from pydantic import BaseModel, Field
from spanlane.features.skills import contract
from spanlane.features.skills.boundaries import suite
from spanlane.features.skills.diff import diff
from spanlane.features.skills.json_schema import json_schema
from spanlane.features.skills.model import Invalid
from spanlane_sdk._contract import compile_fields
from spans import new_id
from typing_extensions import TypedDict


class Line(TypedDict):
    sku: Annotated[str, Len(1, 4)]
    count: Annotated[int, Field(ge=1, le=9)]
    size: NotRequired[Literal["s", "m"]]
    parts: NotRequired[list["Line"]]


class Price(BaseModel):
    amount: float = Field(gt=0)


@dataclass
class Receipt:
    prices: list[Price]


@sdk.skill("order@1.0.0")
def order(lines: Annotated[list[Line], Len(1, 2)], rates: dict[str, Annotated[float, Gt(0)]] | None = None) -> Receipt:
    return Receipt([Price.model_construct(amount=9 - line["count"]) for line in lines])


LINE = {"sku": "a", "count": 1}


@pytest.mark.parametrize(
    ("lines", "rates", "message"),
    [
        ([LINE, {"wrong": "x"}], None, "lines[1].wrong: is not in the contract, which has sku, count, size, parts"),
        ([{"sku": "a", "count": None}], None, "lines[0].count: is required"),
        ([LINE | {"count": "1"}], None, "lines[0].count: must be an integer, not a string"),
        ([LINE | {"count": 10}], None, "lines[0].count: must be at least 1 and at most 9"),
        ([LINE | {"sku": "private"}], None, "lines[0].sku: must have at least 1 and at most 4 characters"),
        ([LINE | {"size": "l"}], None, 'lines[0].size: must be one of ["s", "m"]'),
        ([LINE | {"parts": [1]}], None, "lines[0].parts[0]: must be an object, not an integer"),
        ([], None, "lines: must have at least 1 and at most 2 items"),
        ([LINE], {"007": 0}, "rates.007: must be above 0"),
        ([LINE | {"count": 9}], None, "prices[0].amount: must be above 0"),
    ],
)
def test_an_error_names_the_path(lines, rates, message):
    assert order([LINE | {"sku": "早上好啊"}], {"a": 1}) == Receipt([Price(amount=8)])
    with pytest.raises(sdk.ContractError) as caught:
        order(lines, rates)
    assert str(caught.value) == message


def read(inputs):
    return contract.read(json.dumps({"name": "a", "version": "1.0.0", "inputs": inputs, "outputs": []}).encode())


def test_a_nested_value_is_copied_only_to_complete_it():
    properties = [{"name": "n", "type": "integer", "default": 1}, {"name": "more", "type": "any", "required": False}]
    check = compile_fields(read([{"name": "x", "type": "object", "properties": properties}]).inputs)
    whole, partial = {"n": 2, "more": object()}, {"more": None}
    assert check({"x": whole})["x"] is whole
    assert (check({"x": partial}), partial) == ({"x": {"n": 1, "more": None}}, {"more": None})
    assert repr(check({"x": {"n": 3.0}})) == "{'x': {'n': 3}}"


def test_a_nested_bare_word_takes_its_fields_type():
    found = contract.read(b"""{name: a, version: 1.0.0, outputs: [], examples: [{input: {x: [{zip: 1.10, on: no}]}}],
        inputs: [{name: x, type: array, items: {type: object,
                  properties: [{name: zip, type: string}, {name: on, type: boolean}]}}]}""")
    assert found.examples[0]["input"] == {"x": [{"zip": "1.10", "on": False}]}


def test_a_registered_version_may_still_leave_out_its_inputs_and_outputs(server):
    bare = {"name": f"n{new_id()}", "version": "1.0.0"}
    bodies = bare, bare | {"inputs": [], "outputs": []}, bare
    assert [server.http.post("/v1/sdk/skills", json=body).status_code for body in bodies] == [422, 201, 200]


def random_shape(rng, depth):
    kind = rng.choice(["string", "integer", "number", "boolean", "any"] + ["array", "object"] * 2 * depth)
    lengths, ranges = ["min_length", "max_length"], ["minimum", "maximum", "exclusive_minimum", "exclusive_maximum"]
    keys = {"string": lengths, "array": lengths, "integer": ranges, "number": ranges}.get(kind, [])
    shape = {"type": kind} | {key: rng.randrange(3) + ("max" in key) for key in keys if rng.random() < 0.3}
    if kind == "object" and rng.random() < 0.7:
        shape["properties"] = [
            random_shape(rng, depth - 1) | {"name": name, "required": rng.random() < 0.5} for name in "ab"
        ]
    elif kind in ("array", "object"):
        shape["items" if kind == "array" else "values"] = random_shape(rng, depth - 1)
    return shape


def accepts(check, values):
    try:
        check(values)
    except sdk.ContractError:
        return False
    return True


def test_cases_checks_schemas_and_diffs_agree_on_random_contracts():
    rng, seen, compatible = random.Random(1), [], 0
    while len(seen) < 100:
        try:
            skill = read([random_shape(rng, rng.randrange(3)) | {"name": "x"}])
        except Invalid:
            continue
        check, cases = compile_fields(skill.inputs), suite(skill)
        is_valid = jsonschema.Draft202012Validator(json_schema(skill.inputs)).is_valid
        for case in cases:
            assert accepts(check, case.input) == is_valid(case.input) == (case.expected == "accepted"), case.name
        for old, old_cases in seen:
            found = diff(old, skill)
            assert bool(found.changes) == (old.inputs != skill.inputs)
            if not found.breaking:
                compatible += 1
                assert all(accepts(check, case.input) for case in old_cases if case.expected == "accepted")
        seen.append((skill, cases))
    assert compatible > 50


APP = """
import sys
from typing import TypedDict
import spanlane_sdk as sdk
sdk.init("desk")
class User(TypedDict):
    id: int
for version in ("1.0.0", "2.0.0", "3.0.0"):
    @sdk.skill(f"{sys.argv[1]}@{version}")
    def greet(user: User) -> str:
        return "ok"
    try:
        greet.register()
        print(greet({"wrong": "x"}))
    except Exception as error:
        print(type(error).__name__)
"""


def test_a_version_registered_from_the_top_level_of_its_hints_keeps_its_meaning(server, tmp_path):
    name, outputs = f"n{new_id()}", [{"name": "result", "type": "string"}]
    for version, field in (("1.0.0", "user"), ("3.0.0", "other")):
        flat = {"name": name, "version": version, "inputs": [{"name": field, "type": "object"}], "outputs": outputs}
        server.http.post("/api/skills", json=flat).raise_for_status()
    env = server.env | {"SPANLANE_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", APP, name], env=env, capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["ok", "ContractError", "SkillError"]
    assert done.stderr.count("Give it a new version to check them") == 1
