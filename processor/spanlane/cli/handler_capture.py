"""`spanlane debug`."""

from typing import Annotated

import typer

from spanlane.cli.terminal import JsonFlag, block, print_json, print_lines


def debug(
    words: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND]", help="Without one, status.")] = None,
    app: Annotated[str | None, typer.Option(metavar="NAME", help="Needed when more than one app is known.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this session, and not all.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Capture what an app's handlers change, and skip one.

    COMMAND is `status`, `next`, `on [DURATION]`, `off`, `handlers [KEYWORD]`, `disable KEYWORD [SCOPE]`,
    `enable KEYWORD [SCOPE]`, `enable-all [SCOPE]` or `clear`. SCOPE is `session` or `global`.
    """
    from spanlane.client.connection import Client

    body = {"command": " ".join(words or ()), "app": app, "session": session}
    answer = Client().call("POST", "/api/capture/command", json=body)
    if as_json:
        print_json(answer)
    else:
        print_lines([block(answer["message"])])
