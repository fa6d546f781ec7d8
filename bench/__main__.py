"""Measure spanlane, and print one table."""

import argparse
import importlib
import math
import os
import pkgutil
import platform
import sys

from bench import areas
from bench.harness import PROGRAM, Scale


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(areas.__path__)]
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", nargs="+", action="extend", choices=names, help="the areas to measure")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size: 0.01 is a quick try")
    parser.add_argument("--program", help="another build's spanlane program, to start in place of this one")
    options = parser.parse_args()
    if options.program:
        PROGRAM[:] = [options.program]
    if not 0 < options.scale < math.inf:
        parser.error("--scale must be above 0")
    lines, failed = [("area", "case", "result")], False
    try:
        for name in options.only or names:
            print(f"Measuring {name}", file=sys.stderr)
            for row in importlib.import_module(f"{areas.__name__}.{name}").measure(Scale(options.scale)):
                figures = ", ".join(f"{_number(n)} {unit}" for unit, n in row.figures.items())
                lines.append((name, row.case, f"FAILED {row.failure}" if row.failure else figures))
                failed |= bool(row.failure)
    finally:
        print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
            print("|", " | ".join(map(str.ljust, line, widths)), "|")
    return int(failed)


sys.exit(main())
