"""Check a contract, and put it in one spelling."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from spanlane.features.skills import document, skill_md
from spanlane.features.skills.credentials import refuse_credentials
from spanlane.features.skills.document import join, typed
from spanlane.features.skills.model import NAME, VERSION, Dependencies, Field, Invalid, Skill, split_ref
from spanlane.features.skills.values import TYPES, ContractError, compile_fields, placeholders

MAX_ITEMS, MAX_ENUM, MAX_DESCRIPTION = 200, 1000, 4096

_FIELD_KEYS = ("name", "type", "required", "default", "description", "enum", "items")
_FIELD_NAME = re.compile(r"[^\W\d]\w{0,127}")
_OTHER_WORDS = {"text": "string", "float": "number", "double": "number", "list": "array", "dict": "object"}
_OTHER_WORDS |= {"str": "string", "int": "integer", "bool": "boolean", "prompt": "template", "parameters": "inputs"}


def read(body: bytes) -> Skill:
    """The skill in a YAML, JSON or SKILL.md file."""
    text = document.decode(body)
    tree = skill_md.contract_of(text) or document.parse(text)
    if not isinstance(tree, dict):
        raise Invalid("", "send one skill as YAML or JSON, with a name and a version, or a SKILL.md")
    tree.pop("created_at", None)  # So that what the API serves can be registered elsewhere.
    _mapping(tree, "", Skill.__struct_fields__[:-1])
    name, version = _text(tree.get("name"), "name"), _version(tree.get("version"))
    if not NAME.fullmatch(name):
        raise Invalid("name", "give up to 128 ASCII letters, digits, _, - and ., such as translate_note")
    inputs, outputs = _fields(tree.get("inputs"), "inputs"), _fields(tree.get("outputs"), "outputs")
    skill = Skill(
        name,
        version,
        _text(tree.get("description"), "description"),
        inputs,
        outputs,
        _examples(tree.get("examples"), inputs, outputs),
        _dependencies(tree.get("dependencies")),
        _template(tree.get("template"), inputs, outputs),
    )
    refuse_credentials(msgspec.to_builtins(skill))
    return skill


def _suggest(word: str, known: Collection[str]) -> str:
    word = word[:80].lower()
    close = difflib.get_close_matches(_OTHER_WORDS.get(word, word), known, 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}" if known else "Declare it first"


def _mapping(value: Any, path: str, keys: Collection[str]) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Invalid(path, f"give a mapping, with keys from: {', '.join(keys)}")
    for key, item in value.items():
        if key not in keys:
            cut = ". Inside { }, quote text that has a comma" if item is None else ""
            raise Invalid(join(path, key), f"there is no such key{cut}. {_suggest(key, keys)}")
    return value


def _items(value: Any, path: str, most: int = MAX_ITEMS) -> list[tuple[str, Any]]:
    if value is not None and not isinstance(value, list):
        raise Invalid(path, "give a list: put it in [ ], or start each item with -")
    if len(value or ()) > most:
        raise Invalid(path, f"there may be {most:,} items")
    return [(f"{path}[{index}]", item) for index, item in enumerate(value or ())]


def _text(value: Any, path: str) -> str:
    if value is not None and not isinstance(value, str):
        raise Invalid(path, "give text, in quotes")
    if len(text := str(value or "").strip()) > MAX_DESCRIPTION:
        raise Invalid(path, f"this may have {MAX_DESCRIPTION:,} characters")
    return text


def _version(value: Any) -> str:
    if isinstance(value, str) and VERSION.fullmatch(value.strip()):
        return value.strip()
    numbers = [*re.findall("0|[1-9][0-9]{0,15}", str(value))[:3], "0", "0"]
    example = ".".join(numbers[:3]) if len(numbers) > 2 else "1.0.0"
    raise Invalid("version", f"give three numbers, such as {example}")


def _type(value: Any, path: str) -> str:
    if (kind := _text(value, path)) not in TYPES:
        raise Invalid(path, f"{'there is no such type' if kind else 'give a type'}. {_suggest(kind, TYPES)}")
    return kind


def _fields(value: Any, path: str) -> list[Field]:
    fields: dict[str, Field] = {}
    for where, item in _items(value, path):
        field = _field(_mapping(item, where, _FIELD_KEYS), where)
        if fields.setdefault(field["name"], field) is not field:
            raise Invalid(f"{where}.name", f"{field['name']} is declared twice. Rename or remove one")
    return list(fields.values())


def _field(given: dict[str, Any], path: str) -> Field:
    name, default = _text(given.get("name"), f"{path}.name"), given.get("default")
    if not _FIELD_NAME.fullmatch(name):
        raise Invalid(f"{path}.name", "give up to 128 letters, digits and _, with no digit first, such as max_words")
    field: Field = {"name": name, "type": _type(given.get("type"), f"{path}.type")}
    required = typed(given.get("required"), "boolean")
    if required is not None and not isinstance(required, bool):
        raise Invalid(f"{path}.required", "write true or false, without quotes")
    if required and default is not None:
        raise Invalid(f"{path}.default", "a required field never uses its default. Remove it, or set required: false")
    field["required"] = default is None if required is None else required
    if description := _text(given.get("description"), f"{path}.description"):
        field["description"] = description
    if given.get("items") is not None:
        if field["type"] != "array":
            raise Invalid(f"{path}.items", "only an array has items. Remove it, or set type: array")
        if not isinstance(given["items"], str):
            raise Invalid(f"{path}.items", "give just a type, as in items: string")
        field["items"] = _type(given["items"], f"{path}.items")
    if given.get("enum") is not None:
        if field["type"] in ("array", "object"):
            raise Invalid(f"{path}.enum", "only strings, numbers and booleans can be listed. Remove it")
        choices = [_value(item, where, field) for where, item in _items(given["enum"], f"{path}.enum", MAX_ENUM)]
        if not choices:
            raise Invalid(f"{path}.enum", "list at least one value, or remove it")
        field["enum"] = list(dict.fromkeys(choices))
    if default is not None:
        field["default"] = _value(default, f"{path}.default", field)
    return field


@contextmanager
def _blaming(path: Callable[[str], str], fix: str) -> Iterator[None]:
    try:
        yield
    except ContractError as error:
        raise Invalid(path(error.field), f"{error.problem}. {fix}") from None


def _value(given: Any, path: str, field: Field) -> Any:
    value = typed(given, field["type"], field.get("items"))
    with _blaming(lambda _: path, "Change the value or the field"):
        compile_fields([field | {"required": True}])({field["name"]: value})
    return value


def _examples(value: Any, inputs: list[Field], outputs: list[Field]) -> list[dict[str, Any]]:
    read_input, read_output = _values_reader(inputs), _values_reader(outputs)
    examples = []
    for path, item in _items(value, "examples"):
        given = _mapping(item, path, ("input", "output"))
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
        values = {
            name: typed(item, by_name[name]["type"], by_name[name].get("items"))
            for name, item in _mapping(given, path, by_name).items()
        }
        with _blaming(lambda name: join(path, name), "Change the example or the field"):
            check(dict(values))
        return {name: item for name, item in values.items() if item is not None}

    return read_values


def _dependencies(value: Any) -> Dependencies:
    given, found = _mapping(value, "dependencies", Dependencies.__struct_fields__), {}
    for kind in Dependencies.__struct_fields__:
        names = set()
        for path, item in _items(given.get(kind), f"dependencies.{kind}"):
            if not (name := _text(item, path)):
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
            raise Invalid("template", f"{{{name}}} is no input (a brace as text is doubled). {_suggest(name, names)}")
    for found in re.finditer(r"\{\{? *(\w+) *\}\}?", value):
        if found[1] in names and found[1] not in used:
            raise Invalid("template", f"{found[0]} would reach the model as it stands. Write {{{found[1]}}}")
    if not outputs:
        raise Invalid("outputs", "a prompt skill needs one for the model's answer, such as {name: text, type: string}")
    return str(value)
