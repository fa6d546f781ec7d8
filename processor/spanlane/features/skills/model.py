"""A version of a skill, and the references that name one."""

import re
from typing import Any, Literal

from msgspec import Struct

from spanlane.runs.model import Instant

Field = dict[str, Any]
"""`name`, `type` and `required`, and any of `default`, `description`, `enum`, limits and nested shapes."""

NAME = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_NUMBER = "(0|[1-9][0-9]{0,15})"
VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z][0-9A-Za-z.-]{{0,63}}))?")


class Invalid(ValueError):
    """What is wrong with a contract, where, and how to put it right."""

    def __init__(self, field: str, problem: str) -> None:
        self.field = field or "body"
        super().__init__(f"{self.field}: {problem}")


class Dependencies(Struct):
    models: list[str]
    tools: list[str]
    services: list[str]
    skills: list[str]


class Skill(Struct):
    name: str
    version: str
    description: str
    inputs: list[Field]
    outputs: list[Field]
    examples: list[dict[str, Any]]
    dependencies: Dependencies
    template: str | None
    created_at: Instant | None = None

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def kind(self) -> Literal["prompt", "function"]:
        return "function" if self.template is None else "prompt"


def split_ref(ref: str, field: str = "skill") -> tuple[str, str]:
    name, _, version = ref.partition("@")
    if not (NAME.fullmatch(name) and VERSION.fullmatch(version)):
        example = name if NAME.fullmatch(name) else "name"
        raise Invalid(field, f"name an exact version, such as {example}@1.0.0. There are no ranges, and no latest")
    return name, version


def precedence(version: str) -> tuple[object, ...]:
    """Sorts versions as Semantic Versioning does."""
    release, _, early = version.partition("-")
    parts = [(0, int(part), part) if part.isdigit() else (1, 0, part) for part in early.split(".")]
    return *map(int, release.split(".")), not early, parts
