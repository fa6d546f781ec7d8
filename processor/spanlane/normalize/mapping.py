"""A user's own convention, which comes before all of ours."""

from dataclasses import replace
from pathlib import Path

from spanlane.normalize.convention import BadConvention, Convention, Fields, load
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.plan import MAPPING, PLANS

_MAX_BYTES = 1 << 20


def read(path: Path) -> Convention:
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise BadConvention(f"{path} is larger than the 1 MiB that a mapping may have.")
    mapping = load(path)
    prefixes = mapping.flat_input + mapping.flat_output + mapping.metadata + mapping.run_metadata
    if mapping.fields == Fields() and not (mapping.kinds or mapping.span_names or prefixes or mapping.details):
        raise BadConvention(f"{path} maps nothing. Give it [fields], [kinds] or [span_names].")
    # Rules choose conventions by name, so what the user calls the file must not count.
    return replace(mapping, name=MAPPING, title=MAPPING, rank=0)


def current() -> Convention | None:
    return CONVENTIONS[0] if CONVENTIONS[0].name == MAPPING else None


def install(mapping: Convention | None) -> None:
    """Call `normalize.use_mapping` instead, which also keeps the normalizer's version true."""
    if current():
        del CONVENTIONS[0]
    if mapping:
        CONVENTIONS.insert(0, mapping)
    PLANS.forget()
