"""`spanlane skills test`."""

import json
from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli.skills import Ref, skill_path
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import JsonFlag, line, note, print_json, print_lines

_AVAILABLE = {True: ("available", "green"), False: ("not available", "red"), None: ("unknown", "yellow")}


def test(
    ref: Ref,
    given: Annotated[str | None, typer.Option("--input", metavar="JSON", help="Run this, not the suite.")] = None,
    app: Annotated[str | None, typer.Option(metavar="NAME", help="The app, if several can run it.")] = None,
    environment: Annotated[str | None, typer.Option(metavar="NAME", help="Its environment, if several.")] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="For all the tests together.")] = 30,
    as_json: JsonFlag = False,
) -> None:
    """Run a version's examples and boundary cases in a connected app. Exits with 1 if any fails."""
    from spanlane.client.connection import Client

    body = {"app": app, "environment": environment, "timeout": timeout, "suite": given is None}
    body |= {} if given is None else {"input": _object(given)}
    report = Client().call("POST", f"{skill_path(ref)}/tests", json=body, wait=timeout + 60)
    if as_json:
        print_json(report)
    else:
        _print(report)
    raise typer.Exit(int(not all(each["passed"] for each in report["tests"])))


def _object(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"--input is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise typer.BadParameter('--input must be an object, such as {"text": "Hello"}')
    return value


def _print(report: dict[str, Any]) -> None:
    tests = report["tests"]
    print_table(
        [
            Column("RESULT", [Text("pass", "green") if each["passed"] else Text("FAIL", "red") for each in tests]),
            Column("CASE", [line(each["case"]) for each in tests], crop_to=16),
            Column("OUTCOME", [line(each["outcome"]) for each in tests]),
            Column("RUN", [line((each["run_id"] or "")[:12], "dim") for each in tests]),
            Column("DETAIL", [line(each["error"] or each["output"], width=200) for each in tests], crop_to=20),
        ]
    )
    print_lines(
        Text.assemble(line(f"{each['kind']} {each['name']}:"), " ", _AVAILABLE[each["available"]])
        for each in report["dependencies"]
    )
    print(f"{sum(each['passed'] for each in tests)} of {len(tests)} passed.")
    for warning in report["warnings"]:
        note(warning)
