"""`spanlane show`."""

import gc
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import tree, units
from spanlane.cli.breakdown import print_breakdown
from spanlane.cli.runs import left_out_note
from spanlane.cli.step import print_origin, print_step
from spanlane.cli.terminal import CommandError, JsonFlag, block, line, note, out, print_field, print_json, print_lines
from spanlane.common.finding_kinds import ABOUT_THE_AGENT

if TYPE_CHECKING:
    from spanlane.client.connection import Client

_ORIGIN_CHARS = 6100
"""Room for the whole of a stack as it is kept, whose last lines matter most."""


def hex_id(text: str | None) -> str | None:
    if text is None:
        return None
    digits = text.strip().lower().removeprefix("0x").replace("-", "")
    if not re.fullmatch("[0-9a-f]{1,32}", digits):
        raise typer.BadParameter("give an id in hex, or the start of one")
    return digits


RunOrNewest = Annotated[
    str | None,
    typer.Argument(metavar="RUN", callback=hex_id, help="A run's id, or the start of it. Without it, the newest run."),
]


def show(
    run_id: RunOrNewest = None,
    every_span: Annotated[
        bool, typer.Option("--all", "-a", help="Every span, under the parent that it names.")
    ] = False,
    span: Annotated[
        str | None, typer.Option(metavar="ID", callback=hex_id, help="One step whole: prompts, results, attributes.")
    ] = None,
    breakdown: Annotated[
        bool, typer.Option("--breakdown", "-b", help="Time and cost by agent, model and tool, and the critical path.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what the agents did in one run."""
    from spanlane.client.connection import Client

    client = Client()
    path = f"/api/runs/{find_run(client, run_id)}"
    if span:
        step = client.get(f"{path}/spans/{find_span(client, path, span)}", json_as_text=not as_json)
        (print_json if as_json else print_step)(step)
        return

    run = client.get(path)
    if breakdown:
        if not as_json:
            _print_header(run)
        (print_json if as_json else print_breakdown)(client.get(f"{path}/breakdown"))
        return

    gc.disable()  # A big run makes millions of objects, which all last until the command ends.
    agents = client.get(f"{path}/agents")["agents"]
    spans = list(client.items(f"{path}/spans", "spans"))
    events = list(client.items(f"{path}/events", "events"))
    if as_json:
        print_json({"run": run, "agents": agents, "spans": spans, "events": events})
        return

    _print_header(run)
    out.print()
    story = [] if every_span else tree.by_agent(agents, spans, events)
    tree.print_tree(story or tree.by_parent(spans))
    if run["findings"]:
        out.print()
    for finding in sorted(run["findings"], key=lambda finding: finding["kind"] not in ABOUT_THE_AGENT):
        mark, style, lead = (
            ("!", "yellow", "") if finding["kind"] in ABOUT_THE_AGENT else ("?", "dim", "About the data: ")
        )
        parts = [line(finding["kind"], style), line(lead + finding["message"]), line(finding["span_id"] or "", "dim")]
        print_field(Text(mark, f"bold {style}"), Text("  ").join(parts), 2)
    if run["occurrences"]:
        out.print()
    for problem in run["occurrences"]:
        print_field(Text("Problem", "bold"), Text("  ").join([line(problem["id"], "cyan"), line(problem["title"])]), 8)
    for finding in run["findings"]:
        if finding["kind"] == "failure_origin":
            print_origin(client.get(f"{path}/spans/{finding['span_id']}", max_chars=_ORIGIN_CHARS))
    if out.is_terminal:
        note(f"\nOne step whole: spanlane show {run_id or run['id']} --span ID")


def find_run(client: "Client", prefix: str | None) -> str:
    """The whole id of the one run that starts so, or of the newest run."""
    if prefix and len(prefix) == 32:
        return prefix
    page = client.get("/api/runs", id_prefix=prefix, limit=5 if prefix else 1)
    found = page["runs"]
    if not found and not prefix:
        hint = left_out_note(page["left_out"]) if "left_out" in page else "Try `spanlane demo`."
        raise CommandError(f"there are no runs yet. {hint}")
    return _only({run["id"] for run in found}, "run", prefix)


def find_span(client: "Client", run_path: str, prefix: str) -> str:
    if len(prefix) == 16:
        return prefix
    ids = (span["span_id"] for span in client.items(f"{run_path}/spans", "spans"))
    return _only({id_ for id_ in ids if id_.startswith(prefix)}, "span", prefix)


def _only(ids: set[str], noun: str, prefix: str | None) -> str:
    if not ids:
        raise CommandError(f"no {noun}'s id starts with {prefix}")
    if len(ids) > 1:
        raise CommandError("\n  ".join([f"more than one {noun}'s id starts with {prefix}, such as:", *sorted(ids)[:5]]))
    return ids.pop()


def _print_header(run: dict[str, Any]) -> None:
    print_lines(
        [Text("  ").join([line(run["name"], "bold", 200), units.status(run["status"]), line(run["id"], "cyan")])]
    )
    where = [run["app"], run["environment"], units.moment(run["started_at"])]
    where += [f"{noun} {run[f'{noun}_id']}" for noun in ("session", "user") if run[f"{noun}_id"]]
    if run["release"]:
        where.append(f"release {run['release']}")
    if run["rerun_of"]:
        where.append(f"rerun of {run['rerun_of']}")
    used = [
        units.duration(run["duration_ms"]),
        units.counted(run["llm_calls"], "model call"),
        units.counted(run["tool_calls"], "tool call"),
        f"tokens {units.tokens(run['input_tokens'], run['output_tokens'], run['cached_input_tokens'])}",
        f"cost {units.total_cost(run, explained=True)}",
    ]
    print_lines(line(" · ".join(filter(None, facts)), "dim") for facts in (where, used))

    fields = [
        ("Input", run["input_summary"], ""),
        ("Output", run["output_summary"], ""),
        ("Error", run["error"], "red"),
        ("Tags", ", ".join(run["tags"]), ""),
        ("Meta", ", ".join(f"{key}={value}" for key, value in run["metadata"].items()), ""),
    ]
    if any(value for _, value, _ in fields):
        out.print()
    for label, value, style in fields:
        if value:
            print_field(Text(label, "bold"), block(value, style), 8)
