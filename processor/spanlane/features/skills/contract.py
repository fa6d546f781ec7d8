"""Check a contract, and put it in one spelling."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from spanlane.features.skills import document, skill_md
from spanlane.features.skills.credentials import refuse_credentials
from spanlane.features.skills.fields import fitted, read_fields
from spanlane.features.skills.model import NAME, VERSION, Dependencies, Field, Invalid, Skill, split_ref
from spanlane.features.skills.parts import blaming, items_at, mapping_at, suggest, text_at
from spanlane.features.skills.values import compile_fields, placeholders


def read(body: bytes, is_registered: Callable[[str, str], object] = lambda name, version: False) -> Skill:
    """The skill in a YAML, JSON or SKILL.md file. Only a registered version may leave out its inputs or outputs."""
    text = document.decode(body)
    tree = skill_md.contract_of(text) or document.parse(text)
    if not isinstance(tree, dict):
        raise Invalid("", "send one skill as YAML or JSON, with a name and a version, or a SKILL.md")
    tree.pop("created_at", None)  # So that what the API serves can be registered elsewhere.
    mapping_at(tree, "", Skill.__struct_fields__[:-1])
    name, version = text_at(tree.get("name"), "name"), _version(tree.get("version"))
    if not NAME.fullmatch(name):
        raise Invalid("name", "give up to 128 ASCII letters, digits, _, - and ., such as translate_note")
    inputs, outputs = read_fields(tree.get("inputs"), "inputs"), read_fields(tree.get("outputs"), "outputs")
    skill = Skill(
        name,
        version,
        text_at(tree.get("description"), "description"),
        inputs,
        outputs,
        _examples(tree.get("examples"), inputs, outputs),
        _dependencies(tree.get("dependencies")),
        _template(tree.get("template"), inputs, outputs),
    )
    refuse_credentials(msgspec.to_builtins(skill))
    for side in ("inputs", "outputs"):
        if side not in tree and not is_registered(name, version):
            raise Invalid(side, f"a new skill declares its {side}. If it has none, write {side}: []")
    return skill


def _version(value: Any) -> str:
    if isinstance(value, str) and VERSION.fullmatch(value.strip()):
        return value.strip()
    numbers = [*re.findall("0|[1-9][0-9]{0,15}", str(value))[:3], "0", "0"]
    example = ".".join(numbers[:3]) if len(numbers) > 2 else "1.0.0"
    raise Invalid("version", f"give three numbers, such as {example}")


def _examples(value: Any, inputs: list[Field], outputs: list[Field]) -> list[dict[str, Any]]:
    read_input, read_output = _values_reader(inputs), _values_reader(outputs)
    examples = []
    for path, item in items_at(value, "examples"):
        given = mapping_at(item, path, ("input", "output"))
        output = given.get("output")  # Without one, the example only has to run.
        examples.append(
            {
                "input": read_input(given.get("input"), f"{path}.input"),
                "output": {} if output in (None, {}) else read_output(output, f"{path}.output"),
            }
        )
    return examples


def _values_reader(fields: list[Field]) -> Callable[[Any, str], dict[str, Any]]:
    check, by_name = compile_fields(fields), {field["name"]: field for field in fields}

    def read_values(given: Any, path: str) -> dict[str, Any]:
        values = {name: fitted(item, by_name[name]) for name, item in mapping_at(given, path, by_name).items()}
        with blaming(lambda place: f"{path}.{place}", "Change the example or the field"):
            check(dict(values))
        return {name: item for name, item in values.items() if item is not None}

    return read_values


def _dependencies(value: Any) -> Dependencies:
    given, found = mapping_at(value, "dependencies", Dependencies.__struct_fields__), {}
    for kind in Dependencies.__struct_fields__:
        names = set()
        for path, item in items_at(given.get(kind), f"dependencies.{kind}"):
            if not (name := text_at(item, path)):
                raise Invalid(path, "give a name, or remove the item")
            if kind == "skills":
                split_ref(name, path)
            names.add(name)
        found[kind] = sorted(names)
    return Dependencies(**found)


def _template(value: Any, inputs: list[Field], outputs: list[Field]) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise Invalid("template", "give text. In YAML, quote a template that starts with {, or write it under |")
    if not value.strip():
        raise Invalid("template", "write the prompt, or remove the key for a skill that is a function")
    names = [field["name"] for field in inputs]
    used = placeholders(value)
    for name in used:
        if name not in names:
            raise Invalid("template", f"{{{name}}} is no input (a brace as text is doubled). {suggest(name, names)}")
    for found in re.finditer(r"\{\{? *(\w+) *\}\}?", value):
        if found[1] in names and found[1] not in used:
            raise Invalid("template", f"{found[0]} would reach the model as it stands. Write {{{found[1]}}}")
    if not outputs:
        raise Invalid("outputs", "a prompt skill needs one for the model's answer, such as {name: text, type: string}")
    return str(value)
