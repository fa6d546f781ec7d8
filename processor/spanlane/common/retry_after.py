"""How long another server asks to be left alone."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

_MAX_SECONDS = 600


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    """What an answer's Retry-After says, up to ten minutes. It is 0 if that is missing or unreadable."""
    text = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        seconds = int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
        return min(seconds, _MAX_SECONDS)
    return 0
