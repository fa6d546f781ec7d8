"""`spanlane rebuild`."""

from spanlane.cli.terminal import JsonFlag, err, print_json
from spanlane.cli.units import counted


def rebuild(as_json: JsonFlag = False) -> None:
    """Derive every run again from the stored spans, as after an upgrade or a change of prices."""
    from spanlane.client.connection import Client

    with err.status("Rebuilding"):
        answer = Client().call("POST", "/api/rebuild", wait=None)
    if as_json:
        print_json(answer)
    else:
        print(f"Rebuilt {counted(answer['runs'], 'run')}.")
