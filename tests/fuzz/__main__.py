"""`make fuzz`: one fuzzer after another. Logs and faulty inputs are left in .cache/fuzz."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

HERE = Path(__file__).resolve().parent
NAMES = [*SEEDS, "api"]

parser = argparse.ArgumentParser(prog="make fuzz")
parser.add_argument("targets", nargs="*", help=f"of {', '.join(NAMES)}; all by default")
parser.add_argument("--seconds", type=int, default=60, help="for each target")
options = parser.parse_args()
if unknown := set(options.targets) - set(NAMES):
    parser.error(f"no such target: {', '.join(unknown)}")

failed = False
for name in options.targets or NAMES:
    folder = HERE.parents[1] / ".cache/fuzz" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    script = [HERE / "whole_api.py"] if name == "api" else [HERE / "one_parser.py", name]
    with (folder / "log").open("wb") as log:
        done = subprocess.run([sys.executable, *script, str(options.seconds), folder], stdout=log, stderr=log)
    counts = re.findall(rb"(?<=executed_units: )\d+|\d+(?= generated)", (folder / "log").read_bytes())
    faults = sorted({path.stem for path in folder.glob("fault-*")})
    bad = bool(done.returncode or faults)
    print(
        f"{name:18}{sum(map(int, counts)):>10,} inputs ",
        *([f"FAILED: see {folder}", *faults] if bad else ["ok"]),
        flush=True,
    )
    failed |= bad
sys.exit(failed)
