"""The version of all that makes a run's row from its records. Each row is stored with it."""

from pathlib import Path

from xxhash import xxh32_intdigest

from spanlane import normalize

_PACKAGE = Path(__file__).parents[1]
_SOURCES = [
    *sorted(path for path in (_PACKAGE / "runs").rglob("*") if path.suffix in (".py", ".toml")),
    *(_PACKAGE / "store" / name for name in ("derive.py", "run_rows.py", "sharing.py")),
]
_ASSEMBLY = xxh32_intdigest(b"".join(path.read_bytes() for path in _SOURCES))


def version() -> int:
    """It changes with the normalizer, the user's mapping and assembly. A new price list leaves old runs as they are."""
    return xxh32_intdigest(normalize.VERSION.to_bytes(4), _ASSEMBLY)
