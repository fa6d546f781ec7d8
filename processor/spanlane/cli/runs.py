"""`spanlane runs`."""

import re
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.table import Column, fits, table_lines
from spanlane.cli.terminal import JsonFlag, block, line, note, print_json, print_lines
from spanlane.common.finding_kinds import ABOUT_THE_AGENT

_PAGE = 1000
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_FIRST_TO_GO = ("TOKENS", "TOOLS", "LLM", "APP", "COST", "AGENTS", "TIME")


class Status(StrEnum):
    ok = "ok"
    error = "error"
    paused = "paused"
    running = "running"
    incomplete = "incomplete"


class Traces(StrEnum):
    ai = "ai"
    other = "other"
    all = "all"


TracesOption = Annotated[
    Traces | None,
    typer.Option(case_sensitive=False, metavar="KIND", help="ai (the default), other (with no AI step) or all."),
]
FilterOption = Annotated[
    str | None, typer.Option("--filter", "-f", metavar="FILTER", help="Such as 'status:error cost>0.1 since:24h'.")
]


def _timestamp(text: str | None) -> str | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip()):
            return (datetime.now(UTC) - timedelta(seconds=float(ago[1]) * _SECONDS[ago[2]])).isoformat()
        return datetime.fromisoformat(text.strip()).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "give an age (90s, 30m, 2h, 7d, 1w) or a time (2026-05-01, 2026-05-01T14:30)"
        ) from None


def _name(help_: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar="NAME", help=help_)


def time_option(help_: str) -> Any:
    return typer.Option(metavar="WHEN", callback=_timestamp, help=help_)


def runs(
    terms: Annotated[list[str] | None, typer.Argument(metavar="[FILTER]", help="The same as --filter.")] = None,
    filter_: FilterOption = None,
    sort: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Such as -cost, -duration or started. A minus is descending.")
    ] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="With this phrase in a prompt or result.")] = None,
    app: Annotated[str | None, _name("Of this app.")] = None,
    environment: Annotated[str | None, _name("In this deployment environment.")] = None,
    status: Annotated[
        Status | None, typer.Option(case_sensitive=False, metavar="STATUS", help=f"One of {', '.join(Status)}.")
    ] = None,
    agent: Annotated[str | None, _name("In which this agent ran.")] = None,
    tool: Annotated[str | None, _name("That called this tool.")] = None,
    model: Annotated[str | None, _name("That called this model.")] = None,
    skill: Annotated[str | None, _name("That called this skill, or this NAME@VERSION.")] = None,
    finding: Annotated[str | None, typer.Option(metavar="KIND", help="With a finding such as orphan_span.")] = None,
    score: Annotated[str | None, _name("With a score of this name.")] = None,
    score_min: Annotated[float | None, typer.Option(metavar="N", help="With a score of at least this.")] = None,
    score_max: Annotated[float | None, typer.Option(metavar="N", help="With a score of at most this.")] = None,
    score_label: Annotated[str | None, _name("With a score of this label.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Of this session.")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Of this user.")] = None,
    since: Annotated[str | None, time_option("Started since: 30m, 2h, 7d, or a date and time.")] = None,
    until: Annotated[str | None, time_option("Started before, in the same forms.")] = None,
    traces: TracesOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many to list.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """List runs, newest first unless sorted."""
    from spanlane.client.connection import Client

    filters = {
        "filter": " ".join(filter(None, [filter_, *(terms or ())])) or None,
        "q": search,
        "app": app,
        "environment": environment,
        "status": status,
        "agent": agent,
        "tool": tool,
        "model": model,
        "skill": skill,
        "finding": finding,
        "score": score,
        "score_min": score_min,
        "score_max": score_max,
        "score_label": score_label,
        "session_id": session,
        "user_id": user,
        "since": since,
        "until": until,
        "traces": traces,
    }
    client = Client()
    found: list[dict[str, Any]] = []
    matches: dict[str, Any] = {}
    cursor, gave_up, left_out, total = None, False, 0, None
    while len(found) < limit and not gave_up:
        page = client.get("/api/runs", **filters, sort=sort, limit=min(limit - len(found), _PAGE), cursor=cursor)
        found += page["runs"]
        total = page["total"]
        left_out += page.get("left_out", 0)
        matches |= page.get("matches", {})
        if gave_up := page.get("searched", {}).get("timed_out"):
            reached = page["searched"]["back_to"]
            note(f"The search ran out of time. Narrow it with a filter, or go on with --until {reached}")
        if not (cursor := page["next"]):
            break

    if as_json:
        counted = {"left_out": left_out} if left_out else {}
        searched = {"matches": matches} if search or matches else {}
        print_json({"runs": found, "next": cursor, "total": total} | searched | counted)
        return
    if found:
        _print_runs(found, matches)
        if cursor and not gave_up:
            of_all = "" if total is None else f" of {total:,}"
            note(f"The {'first' if sort else 'newest'} {len(found):,}{of_all}. For more, raise --limit.")
    elif any(value is not None for value in filters.values()):
        note("No run matches.")
    elif not left_out:
        note(f"No runs yet. Point an OTLP exporter at {client.address}, or try `spanlane demo`.")
    if any(run["unpriced_calls"] and run["cost_usd"] is not None for run in found):
        note("A cost with a + leaves out calls that have no price.")
    if left_out:
        note(left_out_note(left_out))


def left_out_note(count: int) -> str:
    return f"Left out: {units.counted(count, 'trace')} with no AI step. See `spanlane runs --traces other`."


def _print_runs(found: list[dict[str, Any]], matches: dict[str, Any]) -> None:
    size = units.id_length(run["id"] for run in found)
    columns = [
        Column("RUN", [line(run["id"][:size], "cyan") for run in found]),
        Column("STARTED", [Text(units.moment(run["started_at"], brief=True), "dim") for run in found]),
        Column("STATUS", [_status(run) for run in found]),
        Column("APP", [line(run["app"], width=40) for run in found], crop_to=12),
        Column("AGENTS", [line(", ".join(run["agents"]) or units.UNKNOWN, width=48) for run in found], crop_to=14),
        Column("TIME", [Text(units.duration(run["duration_ms"])) for run in found], right=True),
        Column("LLM", [Text(units.count(run["llm_calls"])) for run in found], right=True),
        Column("TOOLS", [Text(units.count(run["tool_calls"])) for run in found], right=True),
        Column("TOKENS", [Text(units.tokens(run["input_tokens"], run["output_tokens"])) for run in found], right=True),
        Column("COST", [Text(units.total_cost(run)) for run in found], right=True),
        Column("INPUT", [line(run["input_summary"] or run["name"], width=100) for run in found], crop_to=20),
    ]
    if any(run["hooks"] for run in found):
        columns.insert(-1, Column("HOOKS", [_hooks(run) for run in found], crop_to=20))
    for title in _FIRST_TO_GO:
        if not fits(columns):
            columns = [column for column in columns if column.title != title]
    header, *lines = table_lines(columns)
    print_lines([header])
    for run, text in zip(found, lines, strict=True):
        print_lines([text, _snippet(matches[run["id"]])] if run["id"] in matches else [text])


def _snippet(match: dict[str, Any]) -> Text:
    step = line(f"{(match['span_id'] or '')[:8]} {match['name']}", "dim", width=48)
    return Text.assemble(
        "  ", step, "  ", block(match["before"]), block(match["text"], "bold yellow"), block(match["after"])
    )


def _hooks(run: dict[str, Any]) -> Text:
    return line(", ".join(f"{hook} \N{MULTIPLICATION SIGN} {n}" for hook, n in run["hooks"].items()), width=60)


def _status(run: dict[str, Any]) -> Text:
    faults = sum(finding["kind"] in ABOUT_THE_AGENT for finding in run["findings"])
    notes = len(run["findings"]) - faults
    marks = (f" !{faults}" if faults else "", "yellow"), (f" ?{notes}" if notes else "", "dim")
    return Text.assemble(units.status(run["status"]), *marks)
