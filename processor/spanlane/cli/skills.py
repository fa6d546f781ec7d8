"""`spanlane skills`: the registry of contracts."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.text import Text

from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import (
    CommandError,
    JsonFlag,
    block,
    complain,
    line,
    note,
    print_field,
    print_json,
    print_lines,
)
from spanlane.client.errors import ClientError

skills = typer.Typer(no_args_is_help=True, help="Register, read and compare versions of skills.")

Ref = Annotated[str, typer.Argument(metavar="NAME@VERSION")]
_INDENT = 14
_ENOUGH = 1 << 20
"""More than the server takes, and little enough for it to say so."""


def skill_path(ref: str) -> str:
    if "@" not in ref or "/" in ref:
        raise CommandError("name an exact version, such as translate_note@1.0.0. `spanlane skills list` has them.")
    return f"/api/skills/{quote(ref, safe='@', errors='replace')}"


@skills.command()
def add(
    files: Annotated[list[typer.FileBinaryRead], typer.Argument(help="YAML, JSON or SKILL.md; - for standard input.")],
) -> None:
    """Register a skill from each file, and say what it breaks. This needs an admin key."""
    from spanlane.client.connection import Client, Refused

    client, failed = Client(), False
    for file in files:
        body, impact = file.read(_ENOUGH), None
        with suppress(ClientError):  # Only the registration's own answer decides whether the command fails.
            impact = client.call("POST", "/api/skills/preview", content=body)
        try:
            answer = client.request("POST", "/api/skills", content=body)
        except Refused as error:
            complain(f"{file.name}: {error}")
            failed = True
        else:
            ref = "{name}@{version}".format_map(answer.json())
            print_lines([line(f"Registered {ref}." if answer.status_code == 201 else f"{ref} is unchanged.")])
            if impact and impact["breaking_changes"]:
                note("\n".join(_breakage(impact)))
    raise typer.Exit(int(failed))


def _breakage(impact: dict[str, Any]) -> Iterator[str]:
    yield f"{impact['ref']} breaks callers of {impact['previous']}:"
    yield from (f"  {change['message']}" for change in impact["breaking_changes"])
    if not (impact["callers"] or impact["declared"] or impact["dependants"]):
        yield "No skill depends on it, no connected app declares it, and no stored run called it."
        return
    yield "These must change before they move to it:"
    for caller in impact["callers"]:
        who = f"{caller['agent']} in {caller['app']}" if caller["agent"] else caller["app"]
        yield f"  {who}: {caller['calls']:,} call{'s' * (caller['calls'] != 1)} of {caller['version']}"
    for each in impact["declared"]:
        where = f" ({each['environment']})" if each["environment"] else ""
        yield f"  {each['app']}{where} declares {each['version']}"
    yield from (f"  The skill {ref}" for ref in impact["dependants"])


@skills.command("list")
def list_skills(
    words: Annotated[list[str] | None, typer.Argument(help="Words in the name, version or description.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the versions, by name and with the highest first."""
    from spanlane.client.connection import Client

    found = list(Client().items("/api/skills", "skills", q=" ".join(words or ())))
    if as_json:
        return print_json({"skills": found})
    if not found:
        return note("No skill matches." if words else "No skills yet. Register one with `spanlane skills add FILE`.")
    return print_table(
        [
            Column("SKILL", [line(f"{skill['name']}@{skill['version']}") for skill in found]),
            Column("KIND", [line(skill["kind"]) for skill in found]),
            Column("REGISTERED", [line(skill["created_at"][:10]) for skill in found]),
            Column("DESCRIPTION", [line(skill["description"]) for skill in found], crop_to=12),
        ]
    )


def _describe(field: dict[str, Any], indent: str = "") -> str:
    """A line for the field, and indented lines for what it holds."""
    from spanlane.features.skills.values import limits_in_words

    kind, within = field["type"], list(field.get("properties", ()))
    for key, name in (("items", "each item"), ("values", "each value")):
        if isinstance(field.get(key), str):
            kind += f" of {field[key]}"
        elif key in field:
            within.append(field[key] | {"name": name, "required": True})
    parts = [f"{indent}{field['name']}: {kind}", "optional" * (not field["required"]), limits_in_words(field)]
    parts += (
        f"{label} {json.dumps(field[key], ensure_ascii=False)}"
        for key, label in (("default", "default"), ("enum", "one of"))
        if key in field
    )
    own = ", ".join(filter(None, parts)) + (f". {field['description']}" if "description" in field else "")
    return "\n".join([own, *(_describe(each, indent + "  ") for each in within)])


@skills.command()
def show(
    ref: Ref,
    schema: Annotated[bool, typer.Option("--schema", help="Print its inputs and outputs as JSON Schema.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a version's contract, and what it depends on."""
    from spanlane.client.connection import Client

    client, path = Client(), skill_path(ref)
    skill = client.get(path + "/schema" * schema)
    if as_json or schema:
        return print_json(skill)
    graph = client.get(f"{path}/graph")
    missing = {node["id"] for node in graph["nodes"] if node["missing"]}
    needs = [
        edge["to"] + " (not registered)" * (edge["to"] in missing) + " (in a cycle)" * edge["cycle"]
        for edge in graph["edges"]
        if edge["from"] == ref
    ]
    sections = {
        "Skill": [ref],
        "Description": [skill["description"]],
        "Inputs": map(_describe, skill["inputs"]),
        "Outputs": map(_describe, skill["outputs"]),
        "Examples": [f"{line(each['input']).plain} → {line(each['output']).plain}" for each in skill["examples"]],
        "Needs": needs,
        "Needed by": [edge["from"] for edge in graph["edges"] if edge["to"] == ref],
        "Template": [skill["template"] or ""],
    }
    for label, rows in sections.items():
        if text := "\n".join(rows):
            print_field(Text(label, "dim"), block(text), _INDENT)
    return None


@skills.command()
def diff(
    ref: Ref,
    other: Annotated[str, typer.Argument(metavar="VERSION", help="The version that callers would move to.")],
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if the move breaks callers.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what changes between two versions, and whether it breaks callers."""
    from spanlane.client.connection import Client

    answer = Client().get(f"{skill_path(ref)}/diff/{quote(other, safe='@', errors='replace')}")
    if as_json:
        print_json(answer)
    else:
        for change in answer["changes"]:
            verdict = Text("breaks", "red") if change["breaking"] else Text("compatible", "dim")
            print_field(verdict, block(change["message"]), _INDENT)
            for sign, key in (("-", "before"), ("+", "after")):
                if change["kind"] == "changed":
                    print_field(Text(), Text.assemble(f"{sign} ", block(change[key], "dim")), _INDENT)
        print("This breaks callers." if answer["breaking"] else "Callers can move as they are.")
    raise typer.Exit(int(check and answer["breaking"]))
