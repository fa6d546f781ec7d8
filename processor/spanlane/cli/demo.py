"""`spanlane demo`."""

import os
from itertools import chain
from typing import Annotated

import typer
from rich.text import Text

from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import CommandError, JsonFlag, err, print_json
from spanlane.cli.units import counted


def demo(
    runs: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, metavar="N", help="Send this many, spread over the last six hours."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same runs, under new ids.")] = 0,
    story: Annotated[bool, typer.Option(help="Include two releases of a help desk, with a regression.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Send made-up multi-agent runs through a real OpenTelemetry exporter: two releases, and one of every kind."""
    from spanlane import demo as scripted
    from spanlane.client.connection import Client
    from spanlane.demo.story import AFTER, APP

    client = Client()
    # The exporter would retry for ten seconds and only log why. An empty request finds a wrong address or key at once.
    client.request("POST", "/v1/traces", json={})
    # These are meant for the user's own apps: they could switch our spans off, or send us another backend's key.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]

    if runs is None:
        played = chain(scripted.two_releases(seed) if story else (), scripted.one_of_each(seed))
    else:
        played = chain(scripted.many(runs, seed, story))
    try:
        with err.status("Sending"):
            sent = scripted.send(
                played, f"{str(client.url).rstrip('/')}/v1/traces", client.headers, not client.is_local
            )
    except scripted.ExportFailed as error:
        raise CommandError(f"{client.address} stopped taking spans after {counted(error.runs_sent, 'run')}.") from error

    if as_json:
        print_json({"runs": [{"id": id_, "kind": kind} for id_, kind in sent]})
        return
    print(f"Sent {counted(len(sent), 'run')} to {client.address}.\n")
    examples = {kind: id_ for id_, kind in sent}
    tips = {f"spanlane show {id_[:8]}": kind for kind, id_ in examples.items()}
    tips["spanlane runs"] = "all of them"
    tips["spanlane runs --status error"] = "those that failed"
    print_table(
        [
            Column("Try", [Text(command, "cyan") for command in tips]),
            Column("to see", [Text(what) for what in tips.values()], crop_to=20),
        ]
    )
    if story and runs is None:
        print(f"\nSomething broke in {APP} with release {AFTER}, and its bill rose. Open {client.address} to see why.")
    print('\nOr ask in SQL:\nspanlane sql "SELECT agent, round(sum(cost_usd), 4) AS usd FROM steps GROUP BY agent"')
