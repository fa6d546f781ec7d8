"""Divide time into the buckets of a series."""

import re

from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FilterError
from spanlane.store.records import rows
from spanlane.store.run_filters import ANY_GENERATION
from spanlane.store.stats.selection import Selection

MAX_BUCKETS = 1000
SECONDS = "intDiv(toUnixTimestamp64Micro(started_at), 1000000)"

_AUTO_BUCKETS = 60
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_ROUND_WIDTHS = "1s 5s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w 2w 4w 13w 52w 520w"
_LONGEST = 520 * _UNITS["w"]


def _parse(every: str) -> int:
    parts = re.fullmatch(r"([0-9]{1,9})([smhdw])", every)
    if not parts or not 0 < (seconds := int(parts[1]) * _UNITS[parts[2]]) <= _LONGEST:
        raise FilterError("every: give auto, or a length from 1s to 520w, such as 5m, 1h or 1d")
    return seconds


def extent(engine: Engine, selection: Selection) -> tuple[int, int]:
    """When the first and the last of these runs started, in seconds since 1970."""
    # Earlier generations of a run start at about the same time, and telling them apart would cost a whole scan.
    sql = f"SELECT min({SECONDS}), max({SECONDS}) FROM {ANY_GENERATION} WHERE {selection.where}"
    first, last = next(rows(engine.query(sql, selection.params)), (0, 0))
    return first, last


def _count(first: int, last: int, seconds: int) -> int:
    return last // seconds - first // seconds + 1


def round_width(first: int, last: int) -> int:
    """The shortest round length that divides this extent into few enough buckets to draw."""
    widths = map(_parse, _ROUND_WIDTHS.split())
    return next((each for each in widths if _count(first, last, each) <= _AUTO_BUCKETS), _LONGEST)


def width(engine: Engine, selection: Selection, every: str) -> int:
    """A bucket's length in seconds. Buckets start at multiples of it since 1970, in UTC."""
    if every == "auto":
        return round_width(*extent(engine, selection))
    asked = _parse(every)
    if (count := _count(*extent(engine, selection), asked)) > MAX_BUCKETS:
        raise FilterError(
            f"every: {every} makes {count:,} buckets, and the most is {MAX_BUCKETS:,}. "
            "Give a longer one or auto, or add since: to the filter"
        )
    return asked
