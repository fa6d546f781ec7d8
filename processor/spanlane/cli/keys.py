"""`spanlane keys` and `spanlane apps`."""

import shlex
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.table import Table

from spanlane.cli.terminal import JsonFlag, line, note, out, print_json

keys = typer.Typer(no_args_is_help=True, help="Create, list and revoke keys. This needs an admin key.")

_NAMES_QUESTIONED = 20


class Role(StrEnum):
    ingest = "ingest"
    viewer = "viewer"
    admin = "admin"


def _call(method: str, path: str, **options: Any) -> Any:
    from spanlane.client.connection import Client

    return Client().call(method, path, **options)


def _print_table(headings: str, rows: list[tuple[object, ...]]) -> None:
    table = Table(*headings.split(), box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*map(line, row))
    out.print(table)


def _question_names(typed: list[str]) -> None:
    """Only a note, since a script may well mean a new app whose name is like another's."""
    for name in typed[:_NAMES_QUESTIONED]:
        meant = _call("GET", "/api/apps", params={"typed": name}).get("meant")
        if meant and meant != [name.strip()]:
            options = shlex.join(word for each in meant for word in ("--app", each))
            note(f"There is no app named {name!r} yet. Did you mean {options}?")


@keys.command()
def create(
    role: Annotated[Role, typer.Option(help="ingest sends, viewer reads, and admin does everything.")],
    app: Annotated[list[str] | None, typer.Option(help="An app that it covers; repeat for more. Default: all.")] = None,
    name: Annotated[str, typer.Option(help="A note of who uses it.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Make a key, and print it this once."""
    _question_names(app or [])
    made = _call("POST", "/api/keys", json={"role": role, "apps": app, "name": name})
    if as_json:
        print_json(made)
    else:
        print(made["key"])
        note(f"Save it now: it can't be shown again. Its id is {made['id']}.")


@keys.command("list")
def list_keys(as_json: JsonFlag = False) -> None:
    """List the keys, without the keys themselves."""
    answer = _call("GET", "/api/keys")
    if as_json:
        return print_json(answer)
    rows: list[tuple[object, ...]] = [
        (
            k["id"],
            k["role"],
            ", ".join(k["apps"] or ["(all)"]),
            k["name"],
            k["created_at"][:10],
            (k["revoked_at"] or "")[:10],
        )
        for k in answer["keys"]
    ]
    return _print_table("ID ROLE APPS NAME CREATED REVOKED", rows)


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], as_json: JsonFlag = False) -> None:
    """Stop a key, and every sign-in that was made with it."""
    if len(key_id) > 12:  # which also keeps a key out of a URL
        raise typer.BadParameter("give the key's id, as `spanlane keys list` shows it")
    revoked = _call("DELETE", f"/api/keys/{quote(key_id, safe='')}")
    if as_json:
        print_json(revoked)
    else:
        print(f"Revoked {revoked['id']}.")


def apps(as_json: JsonFlag = False) -> None:
    """List the apps. One comes to be with its first key or its first run."""
    answer = _call("GET", "/api/apps")
    if as_json:
        return print_json(answer)
    return _print_table(
        "APP RUNS LATEST", [(a["name"], a["runs"], (a["last_run_at"] or "")[:19]) for a in answer["apps"]]
    )
