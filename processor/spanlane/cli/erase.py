"""`spanlane erase`."""

import sys
from typing import Annotated, Any
from urllib.parse import quote

import typer

from spanlane.cli.terminal import CommandError, JsonFlag, err, print_json, safe
from spanlane.cli.units import counted


def erase(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run's whole id.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Every run of this session.")] = None,
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Every run of this user, and their sessions' other runs.")
    ] = None,
    app: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this app sent.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Delete a run, or the runs of a session or a user, for good."""
    from spanlane.client.connection import Client

    given = {kind: name for kind, name in (("run", run), ("session", session), ("user", user)) if name is not None}
    if len(given) != 1 or not all(given.values()):
        raise typer.BadParameter("name one thing to erase: RUN, --session ID or --user ID")
    [(kind, name)] = given.items()
    client = Client()
    if not yes:
        if not sys.stdin.isatty():
            raise CommandError("there is no terminal to confirm on. Add --yes to erase without being asked.")
        what = f"{'' if run else 'every run of '}{kind} {name!r}{'' if app is None else f' in app {app!r}'}"
        what += ", and the runs of their sessions that name no other user," if user else ""
        typer.confirm(safe(f"Erase {what} from {client.address}? This can't be undone."), abort=True, err=True)
    # Dots too, or an id such as `..` would be taken for a step in the path.
    path = f"/api/{kind}s/" + quote(name, safe="", errors="surrogateescape").replace(".", "%2E")
    with err.status("Erasing"):
        answer = client.call("DELETE", path, params={} if app is None else {"app": app}, wait=None)
    if as_json:
        print_json(answer)
    else:
        print(f"Erased {counted(answer['runs'], 'run')}.")
        _say_more(answer, list_runs=run is None)


def _say_more(answer: dict[str, Any], list_runs: bool) -> None:
    by_session = set(answer["by_session"])
    if list_runs:
        for run_id in answer["run_ids"]:
            print(f"  {run_id}" + ("  (names no user, and is in a session of theirs)" if run_id in by_session else ""))
    if answer["sessions"]:
        print(safe(f"Their sessions: {', '.join(answer['sessions'])}"))
    if answer["logs"]:
        print(f"Erased {counted(answer['logs'], 'log record')} outside any run.")
    if answer["left"]:
        raise CommandError(
            f"these runs share records with another app, and are not wholly erased: {', '.join(answer['left'])}. "
            "An admin of all apps can erase them, without --app."
        )
    if answer["shared_id"]:
        raise CommandError(
            f"version 0.1.0 stored this id, and any others like it, as {answer['shared_id']!r}. Those runs were kept, "
            "as they may be someone else's. To erase them all, give that as the id."
        )
