"""spanlane, a stock collector and MLflow on the same workload, in a network namespace that has only loopback."""

import json
import subprocess
import sys
from collections.abc import Iterator

from bench.harness import Row, Scale
from bench.peers import PINS, VENVS

_ISOLATED = "unshare", "--map-root-user", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"
_SPANS = {"spanlane": 200_000, "stock": 200_000, "mlflow": 3000}
_LABELS = {
    "spanlane": "spanlane",
    "stock": f"stock (Rotel {PINS['rotel']} behind a Python stand-in for ClickHouse's HTTP interface)",
    "mlflow": f"MLflow {PINS['mlflow']} on SQLite",
}


def _install(name: str) -> None:
    venv, uv = VENVS[name], (sys.executable, "-m", "uv", "--quiet")
    if not (done := venv / ".installed").exists():
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, venv], check=True)
        pin = f"{name}=={PINS[name]}"
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", venv, pin], check=True)
        done.touch()


def measure(scale: Scale) -> Iterator[Row]:
    # Through a shell, so that a missing program is one more refusal.
    trial = subprocess.run(["sh", "-c", '"$@"', "sh", *_ISOLATED, "true"], capture_output=True, text=True)
    if trial.returncode:
        yield Row(f"skipped: no loopback-only network namespace ({' '.join(trial.stderr.split())})", {})
        return
    for name in PINS:
        _install(name)
    sizes = [f"{name}={scale(spans)}" for name, spans in _SPANS.items()]
    race = subprocess.run([*_ISOLATED, sys.executable, "-m", "bench.peers", *sizes], stdout=subprocess.PIPE, check=True)
    results = {}
    for name, spans, figures, failure in map(json.loads, race.stdout.splitlines()):
        results[name] = figures
        yield Row(f"{_LABELS[name]}, {spans:,} spans", figures, failure)
    ours = results.pop("spanlane")
    for name, theirs in results.items():
        if ours and theirs:
            yield Row(
                f"spanlane over {_LABELS[name]}", {f"times the {unit}": ours[unit] / theirs[unit] for unit in ours}
            )
