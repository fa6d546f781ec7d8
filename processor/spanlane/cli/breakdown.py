"""Where a run's time and money went, as tables."""

from typing import Any

from rich.text import Text

from spanlane.cli import units
from spanlane.cli.table import Column, print_table
from spanlane.cli.terminal import line, out

Json = dict[str, Any]

_UNNAMED = {"agent": "(outside any agent)", "model": "(unknown model)", "tool": "(unnamed)"}


def print_breakdown(breakdown: Json) -> None:
    for noun, unnamed in _UNNAMED.items():
        if rows := breakdown[f"{noun}s"]:
            figures = {
                "CALLS": [units.count(row["calls"]) for row in rows],
                "TIME": [units.duration(row["time_ms"]) for row in rows],
                "CRITICAL": [units.duration(row["critical_ms"]) for row in rows],
                "TOKENS": [units.tokens(row["input_tokens"], row["output_tokens"]) for row in rows],
                "COST": [units.total_cost(row) for row in rows],
            }
            _print(noun.upper(), [row["name"] or unnamed for row in rows], figures)
    if path := breakdown["critical_path"]:
        figures = {
            "FROM": [units.duration(step["start_ms"]) for step in path],
            "TIME": [units.duration(step["critical_ms"]) for step in path],
            "SPAN": [step["span_id"] for step in path],
        }
        some = f" (longest {len(path)} of {breakdown['critical_steps']:,})" * (len(path) < breakdown["critical_steps"])
        _print(f"CRITICAL PATH{some}", [step["name"] for step in path], figures)


def _print(title: str, names: list[str], figures: dict[str, list[str]]) -> None:
    out.print()
    columns = [Column(heading, list(map(Text, cells)), right=True) for heading, cells in figures.items()]
    print_table([Column(title, [line(name) for name in names], crop_to=16), *columns])
