"""`spanlane compare` and `spanlane diff`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer
from rich.text import Text

from spanlane.cli import units
from spanlane.cli.show import RunOrNewest, find_run, find_span, hex_id
from spanlane.cli.terminal import CommandError, JsonFlag, block, line, note, out, print_field, print_json, print_lines
from spanlane.common.words import word_around

_SHOWN = 200
_CONTEXT = 60
_FIRSTS = {"first_decision": "First decision", "first_divergence": "First divergence"}
_STATES = {
    "unchanged": "Nothing changed.",
    "first_call": "The agent's first model call: there is none before it.",
    "not_captured": "This call's prompt was not recorded. Turn on content capture in the instrumentation.",
    "previous_not_captured": "The prompt of the call before was not recorded.",
}


def compare(
    first: Annotated[str, typer.Argument(metavar="A", callback=hex_id, help="A run's id, or the start of it.")],
    second: Annotated[
        str | None,
        typer.Argument(metavar="B", callback=hex_id, help="Without it, the nearest successful run is compared with A."),
    ] = None,
    every_step: Annotated[
        bool, typer.Option("--all", "-a", help="Every step, not only the first that differ.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Align two runs and say where they first diverge, and which decision first differs."""
    from spanlane.client.connection import Client

    client = Client()
    a = find_run(client, first)
    if second:
        b = find_run(client, second)
    else:
        nearest = client.get(f"/api/runs/{a}/nearest-success")
        if not nearest["run"]:
            raise CommandError(f"no successful run is like this one. Name a second run. {line(nearest['note']).plain}")
        if nearest["note"]:
            note(nearest["note"])
        a, b = nearest["run"]["id"], a
    path = f"/api/runs/{a}/compare/{b}"
    result = client.get(path, different=not (every_step or as_json), limit=_SHOWN)
    if result["next"] and (every_step or as_json):
        result |= {"steps": list(client.items(path, "steps")), "next": None}
    if as_json:
        print_json(result)
        return
    for side in "ab":
        run = result[side]
        parts = [line(side.upper(), "bold"), line(run["id"], "cyan"), units.status(run["status"]), line(run["name"])]
        print_lines([Text("  ").join(parts)])
    out.print()
    if result["lead"]:
        _print_verdict(result)
    else:
        print_lines([Text(f"No divergence in {units.counted(result['step_count'], 'step')}.", "green")])
    if result["masked_count"]:
        steps = units.counted(result["masked_count"], "step")
        note(f"In {steps}, only masked values differ: generated ids, times or durations. --all marks them.")
    if result["unrecorded_count"]:
        steps = units.counted(result["unrecorded_count"], "step")
        note(f"In {steps}, some content was recorded in only one run, and was not compared.")
    if not result["content_recorded"]:
        note("Content was not recorded, so prompts and results could not be compared.")
    print_lines(map(_row, result["steps"]))
    if result["next"]:
        note(f"{result['different_count'] - _SHOWN:,} more steps differ. --all prints every step.")


def _print_verdict(result: dict[str, Any]) -> None:
    for name in sorted(_FIRSTS, key=lambda name: name != result["lead"]):
        if first := result[name]:
            print_field(Text(_FIRSTS[name], "bold yellow" if name == result["lead"] else ""), line(first["reason"]), 18)
            print_field(Text(""), line(f"{first['a'] or 'nothing'} → {first['b'] or 'nothing'}", "dim"), 18)
    if result["inputs_differ"]:
        decision = result["first_decision"]
        text = "The inputs differ" + ("." if decision else ", and no decision does.")
        if decision and decision["passed_over"]:
            text += (
                f" Passed over as following from that: {units.counted(decision['passed_over'], 'earlier decision')}."
            )
        print_field(Text(""), Text(text), 18)
    out.print()


def _row(row: dict[str, Any]) -> Text:
    steps = [step for step in (row["a"], row["b"]) if step]
    mark = ("+ ", "green") if not row["a"] else ("- ", "red") if not row["b"] else ("~ ", "yellow")
    figures = [" → ".join(units.duration(step["duration_ms"]) for step in steps)]
    if any(step["input_tokens"] is not None for step in steps):
        figures.append(" → ".join(units.count(step["input_tokens"]) for step in steps) + " tokens in")
    return Text.assemble(
        mark if row["differences"] else "  ",
        "  " * min(row["depth"], 20),
        line(row["a_title"] or row["b_title"] or "", width=60),
        (f"  {', '.join(row['differences'])}" if row["differences"] and len(steps) == 2 else "", "yellow"),
        (f"  masked values differ in {', '.join(row['masked'])}" if row["masked"] else "", "cyan"),
        (f"  only one run recorded {', '.join(row['unrecorded'])}" if row["unrecorded"] else "", "cyan"),
        (f"  {' · '.join(figures)}", "dim"),
    )


def diff(
    run_id: RunOrNewest = None,
    span: Annotated[str | None, typer.Option(metavar="ID", callback=hex_id, help="Only this model call.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what changed in the prompt between each agent's model calls."""
    from spanlane.client.connection import Client

    client = Client()
    path = f"/api/runs/{find_run(client, run_id)}"
    steps = {step["span_id"]: step for step in client.items(f"{path}/spans", "spans")}
    ids = [find_span(client, path, span)] if span else [id_ for id_, step in steps.items() if step["kind"] == "llm"]
    diffs = (client.get(f"{path}/spans/{id_}/prompt-diff") for id_ in ids)
    if as_json:
        print_json(next(diffs) if span else {"diffs": list(diffs)})
        return
    if not ids:
        note("This run has no model calls.")
    for each in diffs:
        step = steps[each["span_id"]]
        print_lines([Text("  ").join([line(step["agent"] or step["name"], "bold"), line(step["span_id"], "cyan")])])
        if each["state"] in _STATES:
            print_field(Text(""), Text(_STATES[each["state"]], "dim"), 2)
        for label, text in prompt_changes(each):
            print_field(Text("  ") + label, text, 26)
        out.print()


def prompt_changes(prompt: dict[str, Any]) -> Iterator[tuple[Text, Text]]:
    if prompt["system"]:
        yield Text("~ system", "yellow"), marked(prompt["system"])
    for part in ("tools", "messages"):
        for change in prompt[part]:
            key, *inside = change["path"]
            whole = change.get("after", change.get("before"))
            name = f"tool {key}" if part == "tools" else prompt["roles"][key] if inside else whole["role"]
            if "pieces" in change:
                yield line(f"~ {name}", "yellow", 23), marked(change["pieces"])
            elif change["op"] == "replaced":
                yield line(f"~ {name}", "yellow", 23), line(change["before"], "red") + " → " + line(whole, "green")
            else:
                sign, style = ("+", "green") if change["op"] == "added" else ("-", "red")
                if part == "messages" and not inside:
                    texts = (block(each.get("content") or line(each).plain) for each in whole["parts"])
                    yield line(f"{sign} {name}", style, 23), Text("\n").join(texts)
                else:
                    yield line(f"{sign} {name}", style, 23), line({inside[-1]: whole} if inside else whole)


def marked(pieces: list[dict[str, str]]) -> Text:
    """Marked as `git diff --word-diff` does, so that a pipe loses nothing."""
    text = Text()
    for piece in pieces:
        words = piece["text"]
        if piece["op"] == "same":
            if len(words) >= 3 * _CONTEXT:
                end, start = word_around(words, _CONTEXT)[0], word_around(words, len(words) - _CONTEXT)[1]
                words = f"{words[:end]} … {words[start:]}"
            text += block(words, "dim")
        else:
            text += block(f"{{+{words}+}}", "green") if piece["op"] == "added" else block(f"[-{words}-]", "red")
    return text
