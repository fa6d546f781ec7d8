"""`spanlane tail`."""

import json
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.runs import FilterOption, Status, TracesOption
from spanlane.cli.show import find_run, hex_id
from spanlane.cli.terminal import CommandError, JsonFlag, line, note, out, print_lines, safe

if TYPE_CHECKING:
    from spanlane.client.connection import Client

_SILENCE_SECONDS = 45
"""Three of the server's comments."""
_STYLES = {
    "classification": "blue",
    "routing": "blue",
    "agent_start": "green",
    "agent_end": "green",
    "handoff": "magenta",
    "data_sharing": "yellow",
    "error": "bold red",
}


def _filter(help_: str, metavar: str = "NAME") -> Any:
    return typer.Option(metavar=metavar, help=help_)


def tail(
    run_id: Annotated[
        str | None,
        typer.Argument(metavar="RUN", callback=hex_id, help="A run's id, or the start of it, to follow its events."),
    ] = None,
    filter_: FilterOption = None,
    app: Annotated[str | None, _filter("Runs of this app.")] = None,
    environment: Annotated[str | None, _filter("In this deployment environment.")] = None,
    status: Annotated[Status | None, _filter(f"One of {', '.join(Status)}.", "STATUS")] = None,
    agent: Annotated[str | None, _filter("In which this agent ran.")] = None,
    tool: Annotated[str | None, _filter("That called this tool.")] = None,
    model: Annotated[str | None, _filter("That called this model.")] = None,
    finding: Annotated[str | None, _filter("With a finding such as orphan_span.", "KIND")] = None,
    session: Annotated[str | None, _filter("Of this session.", "ID")] = None,
    user: Annotated[str | None, _filter("Of this user.", "ID")] = None,
    traces: TracesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Watch runs as they arrive, or one run's events, until Ctrl-C."""
    from spanlane.client.connection import Client

    names = "app", "environment", "status", "agent", "tool", "model", "finding", "session_id", "user_id", "traces"
    values = app, environment, status, agent, tool, model, finding, session, user, traces
    filters = {name: str(value) for name, value in zip(names, values, strict=True) if value}
    if filter_:
        filters["filter"] = filter_
    if run_id and filters:
        raise CommandError("the filters choose among runs: give them or a run, not both")
    client = Client()
    path = f"/api/runs/{find_run(client, run_id)}/stream" if run_id else "/api/stream"
    shown: dict[str, Text] = {}
    last_status = None
    for kind, data in _messages(client, path, {"wait": "true"} if run_id else filters):
        if as_json:
            print(safe(json.dumps({"event": kind, "data": data}, ensure_ascii=False)), flush=True)
        elif kind == "run":
            if not run_id or last_status != (last_status := data["status"]):
                _print(" ", _run(data))
        elif kind == "message":
            mark, shown[data["id"]] = "~" if data["id"] in shown else " ", _event(data)
            _print(mark, shown[data["id"]])
        elif kind == "retract":
            _print("-", Text(shown.pop(data["id"]).plain, "dim strike"))
        elif kind == "reset":
            shown.clear()
            note("The events above no longer hold.")


def _messages(client: "Client", path: str, params: dict[str, str]) -> Iterator[tuple[str, Any]]:
    """Once the stream has been open, a lost connection is made again for as long as it takes."""
    import httpx

    from spanlane.client.connection import Refused

    client.get("/api/me")  # For its words about a server that isn't there.
    last_id, connected, opened = "", False, False
    timeout = httpx.Timeout(_SILENCE_SECONDS, connect=5)
    with httpx.Client(base_url=client.url, headers=client.headers, trust_env=not client.is_local) as http:
        while True:
            try:
                resume = {"Last-Event-ID": last_id} if last_id else {}
                with http.stream("GET", path, params=params, headers=resume, timeout=timeout) as response:
                    if response.is_success:
                        note("Reconnected." if opened else f"Watching {client.address}. Ctrl-C stops.")
                        connected = opened = True
                        for fields in _blocks(response.iter_lines()):
                            last_id = fields.get("id", last_id)
                            if "data" in fields:
                                yield fields.get("event", "message"), json.loads(fields["data"])
                    elif not (opened and response.is_server_error):
                        response.read()
                        raise Refused(response)
            except UnicodeEncodeError as error:
                raise CommandError("an argument is not valid UTF-8") from error
            except httpx.TransportError:
                pass
            if connected:
                note("The stream has ended. Reconnecting…")
            connected = False
            time.sleep(1)


def _blocks(lines: Iterator[str]) -> Iterator[dict[str, str]]:
    fields: dict[str, str] = {}
    for text in lines:
        if text:
            name, _, fields[name] = text.partition(": ")
        else:
            yield fields
            fields = {}


def _print(mark: str, text: Text) -> None:
    text = Text.assemble((mark, "yellow"), " ", text)
    text.truncate(out.width, overflow="ellipsis")
    print_lines([text])


def _run(run: dict[str, Any]) -> Text:
    return Text("  ").join(
        [
            Text(units.moment(run["started_at"], brief=True), "dim"),
            line(run["id"][:8], "cyan"),
            units.status(run["status"]),
            line(run["app"], width=40),
            line(", ".join(run["agents"]) or units.UNKNOWN, "green", 48),
            Text(units.duration(run["duration_ms"])),
            Text(units.total_cost(run)),
            line(run["error"] or run["input_summary"] or run["name"], width=100),
        ]
    )


def _event(event: dict[str, Any]) -> Text:
    kind = event["debug_type"]
    facts = (
        Text(units.duration(value))
        if name == "duration_ms" and isinstance(value, float)
        else Text.assemble(line(f"{name}=", "dim"), line(value, width=80))
        for name, value in event["data"].items()
        if value not in (None, [], {}) and name != "stack"
    )
    when = Text(units.moment(event["time"], brief=True), "dim")
    who = line(event["agent"] or units.UNKNOWN, "bold", 40)
    return Text("  ").join([when, Text(f"{kind:<14}", _STYLES.get(kind, "")), who, *facts])
