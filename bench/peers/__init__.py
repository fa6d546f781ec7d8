"""spanlane and its peers on the same spans. `python -m bench.peers` is what the `peers` area runs in its namespace."""

from bench.harness import CACHE

PINS = {"rotel": "0.0.1a15", "mlflow": "3.19.0"}
VENVS = {name: CACHE.parent / "peers" / f"{name}-{version}" for name, version in PINS.items()}
