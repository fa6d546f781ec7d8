"""`spanlane open`."""

from typing import Annotated

import typer

from spanlane.cli.show import RunOrNewest, find_run
from spanlane.cli.terminal import CommandError, JsonFlag, print_json, safe


def open_run(
    run_id: RunOrNewest = None,
    langfuse: Annotated[bool, typer.Option("--langfuse", help="Its trace in Langfuse.")] = False,
    grafana: Annotated[bool, typer.Option("--grafana", help="Its dashboard in Grafana.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Open a run in the browser, and print the URL: the inspector's, unless a flag says otherwise."""
    if langfuse and grafana:
        raise typer.BadParameter("give --langfuse or --grafana, not both")
    import webbrowser

    from spanlane.client.connection import Client

    client = Client()
    run_id = find_run(client, run_id)
    if langfuse or grafana:
        link = client.get(f"/api/runs/{run_id}/links/{'langfuse' if langfuse else 'grafana'}")
    else:
        client.get(f"/api/runs/{run_id}")  # An unknown run fails here, not in the browser.
        link = {"available": True, "url": f"{client.address}/#/runs/{run_id}"}
    if as_json:
        print_json(link)
    if not link["available"]:
        raise CommandError(f"{link['detail']} ({link['reason']})")
    if not link["url"].startswith(("http://", "https://")):
        raise CommandError(f"{client.address} gave a link that is not a web address")
    if not as_json:
        print(safe(link["url"]), flush=True)
        webbrowser.open(link["url"])
