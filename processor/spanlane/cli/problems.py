"""`spanlane problems`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text
from typer.core import TyperGroup

from spanlane.cli import units
from spanlane.cli.runs import FilterOption
from spanlane.cli.show import hex_id
from spanlane.cli.stats import PARSING, FilterTerms, joined_terms
from spanlane.cli.table import Column, fits, print_table
from spanlane.cli.terminal import CommandError, JsonFlag, line, note, out, print_field, print_json, print_lines

if TYPE_CHECKING:
    from spanlane.client.connection import Client

_UNRESOLVED = "open,regressed"
_STATE_STYLES = {"open": "yellow", "regressed": "bold red", "resolved": "green", "ignored": "dim"}
_BARS = "▁▂▃▄▅▆▇█"
_TREND_WIDTH = 12
_FIRST_TO_GO = ("COST", "APP", "SINCE", "LAST SEEN", "TREND", "USERS")


class _ListByDefault(TyperGroup):
    """Reads `spanlane problems since:24h` as `spanlane problems list since:24h`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["list", *args])


problems = typer.Typer(cls=_ListByDefault, help="List what is going wrong, grouped by cause, and resolve it.")

_ID_HELP = "A problem's id, or the start of it."


def _problem_id(text: str) -> str | None:
    return hex_id(text.strip().removeprefix("problem:"))


ProblemIds = Annotated[
    list[str], typer.Argument(metavar="PROBLEM...", callback=lambda ids: [*map(_problem_id, ids)], help=_ID_HELP)
]


@problems.command("list", context_settings=PARSING)
def list_problems(
    context: typer.Context,
    terms: FilterTerms = None,
    filter_: Annotated[str, typer.Option("--filter", metavar="FILTER", help="The same as the argument.")] = "",
    state: Annotated[
        str, typer.Option(metavar="STATES", help="Any of open, regressed, resolved and ignored, with commas, or all.")
    ] = _UNRESOLVED,
    sort: Annotated[
        str | None, typer.Option(metavar="FIGURE", help="-runs, -users, -cost, -last_seen or -first_seen.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many to list.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """List the problems of the runs that match a filter, the commonest first. This is the default command."""
    from spanlane.client.connection import Client

    whole = f"{filter_} {joined_terms(context, terms)}".strip()
    states = None if state == "all" else state
    found = Client().get("/api/problems", filter=whole, state=states, sort=sort, limit=limit)
    if as_json:
        print_json(found)
    elif not found["problems"]:
        others = " `--state all` also lists those that are resolved or ignored." if state == _UNRESOLVED else ""
        note(f"No problems{' in the runs that match' if whole else ''}.{others}")
    else:
        _print_list(found["problems"], sort)
        if found["next"]:
            note(f"The first {len(found['problems']):,} of {found['total']:,}. For more, raise --limit.")
        if out.is_terminal:
            note("\nOne with its examples: spanlane problems show PROBLEM")


@problems.command()
def show(
    problem_id: Annotated[str, typer.Argument(metavar="PROBLEM", callback=_problem_id, help=_ID_HELP)],
    filter_: FilterOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show one problem, with its releases and examples."""
    from spanlane.client.connection import Client

    (print_json if as_json else _print_problem)(_find(Client(), problem_id, filter_))


@problems.command()
def resolve(ids: ProblemIds, as_json: JsonFlag = False) -> None:
    """Mark problems as fixed. One that comes back in a later run is marked as regressed."""
    _set_state(ids, "resolved", as_json)


@problems.command()
def ignore(ids: ProblemIds, as_json: JsonFlag = False) -> None:
    """Leave problems out of the list, however often they happen."""
    _set_state(ids, "ignored", as_json)


@problems.command()
def reopen(ids: ProblemIds, as_json: JsonFlag = False) -> None:
    """Undo `resolve` or `ignore`."""
    _set_state(ids, "open", as_json)


def _find(client: "Client", start: str, filter_: str | None = None) -> Any:
    from spanlane.client.connection import Refused

    try:
        return client.get(f"/api/problems/{start}", filter=filter_)
    except Refused as error:
        raise CommandError(f"{start}: {error}") from None


def _set_state(ids: list[str], state: str, as_json: bool) -> None:
    from spanlane.client.connection import Client

    client = Client()
    # All are looked up first, so that a mistyped id changes nothing.
    chosen = [_find(client, start) for start in ids]
    changes = []
    for problem in chosen:
        changes.append(client.call("PUT", f"/api/problems/{problem['id']}/state", json={"state": state}))
        if not as_json:
            print_lines([Text("  ").join([line(problem["id"], "cyan"), _state(state), line(problem["title"])])])
    if as_json:
        print_json({"problems": changes})


def _state(name: str) -> Text:
    return line(name, _STATE_STYLES[name])


def _trend(counts: list[int], width: int = _TREND_WIDTH) -> Text:
    """Runs over time as at most `width` bars, with a dot where there were none."""
    step = max(-(-len(counts) // width), 1)
    sums = [sum(counts[start : start + step]) for start in range(0, len(counts), step)]
    return Text("".join(_BARS[(runs * len(_BARS) - 1) // max(sums)] if runs else "·" for runs in sums))


def _print_list(found: list[dict[str, Any]], sort: str | None) -> None:
    columns = [
        Column("PROBLEM", [line(each["id"], "cyan") for each in found]),
        Column("STATE", [_state(each["state"]) for each in found]),
        Column("RUNS", [Text(units.count(each["runs"])) for each in found], right=True),
        Column("USERS", [Text(units.count(each["users"] or None)) for each in found], right=True),
        Column("COST", [Text(units.cost(each["cost_usd"])) for each in found], right=True),
        Column("TREND", [_trend(each["trend"]) for each in found]),
        Column("LAST SEEN", [Text(units.moment(each["last_seen"], brief=True), "dim") for each in found]),
        Column("SINCE", [line(each["first_release"] or units.UNKNOWN, width=16) for each in found]),
        Column("APP", [line(each["app"], width=40) for each in found], crop_to=12),
        Column("TITLE", [line(each["title"]) for each in found], crop_to=45),
    ]
    sorted_by = (sort or "").lstrip("-").replace("_", " ").upper()
    for title in _FIRST_TO_GO:
        if title != sorted_by and not fits(columns):
            columns = [column for column in columns if column.title != title]
    columns[-1].crop_to = 10
    print_table(columns)


def _print_problem(problem: dict[str, Any]) -> None:
    heading = [line(problem["title"], "bold"), _state(problem["state"]), line(problem["id"], "cyan")]
    facts = [problem["app"], problem["kind"], f"{units.counted(problem['runs'], 'run')} ({problem['failed']:,} failed)"]
    facts += [problem["users"] and units.counted(problem["users"], "user"), f"cost {units.cost(problem['cost_usd'])}"]
    print_lines([Text("  ").join(heading), line(" · ".join(filter(None, facts)), "dim"), Text()])
    release = f", in release {problem['first_release']}" if problem["first_release"] else ""
    releases = [
        f"{each['release']} ({units.counted(each['runs'], 'run')})" for each in problem["releases"] if each["release"]
    ]
    for label, value in (
        ("First seen", line(units.moment(problem["first_seen"]) + release)),
        ("Last seen", line(units.moment(problem["last_seen"]))),
        ("Trend", _trend(problem["trend"], 60)),
        ("Releases", line(", ".join(releases))),
    ):
        if value:
            print_field(Text(label, "bold"), value, 12)
    if examples := problem["examples"]:
        size = units.id_length(each["run_id"] for each in examples)
        out.print()
        print_table(
            [
                Column("RUN", [line(each["run_id"][:size], "cyan") for each in examples]),
                Column("STEP", [line(each["span_id"] or units.UNKNOWN, "dim") for each in examples]),
                Column("STARTED", [Text(units.moment(each["started_at"], brief=True), "dim") for each in examples]),
                Column("MESSAGE", [line(each["message"] or units.UNKNOWN) for each in examples], crop_to=20),
            ]
        )
    if out.is_terminal:
        note(f"\nOne step whole: spanlane show RUN --span STEP\nAll its runs: spanlane runs {problem['term']}")
