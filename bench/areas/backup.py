"""Backing up a running server, and restoring the file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.filled import filled_copy
from bench.harness import Row, Scale, scratch, seconds_of, serving


def measure(scale: Scale) -> Iterator[Row]:
    spans = scale(1_000_000)
    with scratch() as folder, serving(filled_copy(spans, folder)) as server:
        file = Path(folder, "backup")
        seconds = seconds_of(partial(server.command, "backup", str(file)))
        figures = {"s": seconds, "MB peak": server.peak_mb, "B/span in the file": file.stat().st_size / spans}
        yield Row(f"spanlane backup, {spans:,} spans", figures)
        seconds = seconds_of(partial(server.command, "restore", str(file), "--data", f"{folder}/restored"))
        yield Row(f"spanlane restore, {spans:,} spans", {"s": seconds})
