"""Keep the SDK's own failures from the app."""

import functools
import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger("spanlane_sdk")


def guarded(function: Callable[P, T]) -> Callable[P, T | None]:
    """Guard only telemetry with this: never put the app's own code inside."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return function(*args, **kwargs)
        except Exception:
            log.exception("spanlane could not record something; the app is unaffected")
            return None

    return call
