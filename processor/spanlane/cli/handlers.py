"""`spanlane handlers`."""

from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.compare import marked
from spanlane.cli.show import find_run, hex_id
from spanlane.cli.terminal import CommandError, JsonFlag, line, note, out, print_field, print_json, print_lines

_ORIGINS = {
    "entry": "there on entry",
    "handler": "{}",
    "between": "between handlers, before {}",
    "unknown": "not recorded",
}
_REMOVED = "This run's snapshots were removed: an app keeps only the newest, and an admin can clear them."


def handlers(
    run_id: Annotated[
        str | None, typer.Argument(metavar="RUN", callback=hex_id, help="A run's id. Without it, the newest run.")
    ] = None,
    blame: Annotated[str | None, typer.Option(metavar="TEXT", help="Say who put this text in the prompt.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what each handler of a captured run changed."""
    from spanlane.client.connection import Client

    client = Client()
    run_id = find_run(client, run_id)
    path = f"/api/runs/{run_id}/handlers"
    result = client.get(path) if blame is None else client.get(f"{path}/blame", text=blame)
    if as_json:
        print_json(result)
    elif blame is not None:
        _print_blame(result)
    else:
        _print_chain(result, run_id)


def _path(path: list[str | int]) -> str:
    return " ".join(f"#{step + 1}" if isinstance(step, int) else step for step in path)


def _print_blame(result: dict[str, Any]) -> None:
    if not result["texts"]:
        missing = "that text is not in what was recorded of any round's final state."
        raise CommandError(_REMOVED if result["snapshots_removed"] else missing)
    for each in result["texts"]:
        print_lines([line(f"{each['hook']}, round {each['round']}: {_path(each['path'])}", "bold")])
        for stretch in each["stretches"]:
            who = _ORIGINS[stretch["origin"]].format(stretch["handler"])
            print_lines([Text("  ").join([Text(""), line(who, "cyan"), line(stretch["text"])])])


def _print_chain(result: dict[str, Any], run_id: str) -> None:
    if not result["rounds"]:
        note("No handlers were captured in this run. `spanlane debug next` captures the next message.")
    for each in result["rounds"]:
        summary = f"changed {', '.join(each['changed_fields'])}" if each["changed_fields"] else ""
        print_lines([line(f"{each['hook']}, round {each['round']}", "bold") + "  " + line(summary, "dim")])
        for step in each["steps"]:
            if step["between"]:
                print_lines([Text("  between handlers", "yellow")])
                _print_edit(step["between"])
            edit = step["edit"]
            marks = [
                (units.duration(step["duration_ms"]), "dim"),
                ("slow" * step["slow"], "yellow"),
                ("skipped" * (step["status"] == "skipped"), "yellow"),
                (step["error"] or "", "red"),
                ({None: "not recorded", False: "no change", True: ""}[edit["changed"]], "dim"),
                (f"cut: {', '.join(map(_path, step['cut']))}" if step["cut"] else "", "dim"),
            ]
            shown = (line(*mark) for mark in marks if mark[0])
            print_lines([Text("  ").join([Text(""), line(step["handler"], "cyan"), *shown])])
            _print_edit(edit)
        out.print()
    if result["snapshots_removed"]:
        note(_REMOVED)
    if result["step_limit_reached"]:
        note("The run reached its limit of steps. Later handlers were not recorded.")
    if result["previous_run_id"]:
        note(f"A handler was skipped. See what that did: spanlane compare {result['previous_run_id']} {run_id}")


def _print_edit(edit: dict[str, Any]) -> None:
    if edit["changed"] and not edit["changes"]:
        print_lines([Text("    changed, but its snapshots were over the run's size limit", "dim")])
    for change in edit["changes"]:
        if "pieces" in change:
            text = marked(change["pieces"])
        else:
            sides = (("before", "red"), ("after", "green"))
            text = Text(" → ").join(line(change[side], style) for side, style in sides if side in change)
        if "cut" in change:
            text.append(" … cut: {:,} → {:,} characters, and the rest may differ".format(*change["cut"]), "dim")
        sign = {"added": "+", "removed": "-", "replaced": "~"}[change["op"]]
        print_field(Text("    ") + line(f"{sign} {_path(change['path'])}", "yellow", 25), text, 30)
