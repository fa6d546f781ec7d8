"""`spanlane score`."""

import math
from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.show import find_run, find_span, hex_id
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import JsonFlag, line, note, print_json


def score(
    run: Annotated[str, typer.Argument(metavar="RUN", callback=hex_id, help="A run's id, or the start of it.")],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The score to add.")] = None,
    value: Annotated[float | None, typer.Option(metavar="NUMBER", help="Its value.")] = None,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Its label, such as pass.")] = None,
    explanation: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    span: Annotated[str | None, typer.Option(metavar="ID", callback=hex_id, help="The step that it is about.")] = None,
    score_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="The same id again replaces it.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List a run's scores, or with a NAME, add one."""
    from spanlane.client.connection import Client

    feedback = {"value": value, "label": label, "explanation": explanation, "id": score_id}
    if name is None and any(given is not None for given in (*feedback.values(), span)):
        raise typer.BadParameter("give the score a NAME")
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("--value must be a finite number")
    client = Client()
    path = f"/api/runs/{find_run(client, run)}"
    if name is None:
        scores = list(client.items(f"{path}/scores", "scores"))
    else:
        feedback |= {"name": name, "span_id": span and find_span(client, path, span)}
        scores = [client.call("POST", f"{path}/scores", json=feedback)]
    if as_json:
        print_json({"scores": scores})
    elif scores:
        _print_scores(scores)
    else:
        note("This run has no scores.")


def _print_scores(scores: list[dict[str, Any]]) -> None:
    print_table(
        [
            Column("NAME", [line(each["name"], "cyan") for each in scores], crop_to=16),
            Column(
                "VALUE", [Text("" if each["value"] is None else f"{each['value']:g}") for each in scores], right=True
            ),
            Column("LABEL", [line(each["label"] or each["error"] or "") for each in scores], crop_to=12),
            Column("SOURCE", [line(each.get("author") or each["source"]) for each in scores], crop_to=10),
            Column("STEP", [Text(each["span_id"] or "", "dim") for each in scores]),
            Column("TIME", [Text(units.moment(each["time"], brief=True), "dim") for each in scores]),
            Column("EXPLANATION", [line(each["explanation"] or "") for each in scores], crop_to=20),
        ]
    )
