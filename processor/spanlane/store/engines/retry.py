"""Trying again after the refusals that pass by themselves, such as when several processes share a store."""

import functools
import random
import time
from collections.abc import Callable, Container
from typing import ParamSpec, TypeVar

from spanlane.store.engines.engine import StoreError

_P = ParamSpec("_P")
_T = TypeVar("_T")


def retrying(codes: Container[int], seconds: float = 10) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    def decorate(call: Callable[_P, _T]) -> Callable[_P, _T]:
        @functools.wraps(call)
        def patiently(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            deadline, pause = time.monotonic() + seconds, 0.02
            while True:
                try:
                    return call(*args, **kwargs)
                except StoreError as error:
                    if error.code not in codes or time.monotonic() > deadline:
                        raise
                time.sleep(random.uniform(0, pause))  # At random, so that rivals fall out of step.
                pause = min(pause * 2, 0.5)

        return patiently

    return decorate
