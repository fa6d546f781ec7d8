"""From starting the process to the first answer of /readyz."""

from collections.abc import Iterator
from pathlib import Path

from bench.harness import Row, Scale, percentiles, scratch, serving


def measure(scale: Scale) -> Iterator[Row]:
    with scratch() as folder:
        for case, data in (("a new data folder", None), ("an existing data folder", Path(folder))):
            seconds = []
            for _ in range(1 + scale(5)):
                with serving(data) as server:
                    seconds.append(server.ready_seconds)
                    memory = server.peak_mb
            yield Row(case, percentiles(seconds[1:], 50) | {"MB": memory})
