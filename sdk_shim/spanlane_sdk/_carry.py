"""Take the trace to another thread, function or process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast
from weakref import WeakValueDictionary

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from spanlane_sdk._debug import FEED
from spanlane_sdk._decorate import decorate
from spanlane_sdk._guard import guarded
from spanlane_sdk._scope import SCOPE, F, Scope

_W3C = TraceContextTextMapPropagator()
_departures: WeakValueDictionary[str, Scope] = WeakValueDictionary()
"""Headers that come back to this process find their agent and their stream again."""


def headers() -> dict[str, str]:
    """The current span as W3C trace headers: send them with a request, or pass them as an argument."""
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    if carrier and (scope := context.get_value(SCOPE)):
        _departures[carrier["traceparent"]] = cast(Scope, scope)
    return carrier


class _Within(Scope):
    """Makes a context current, and has no span of its own."""

    def __init__(self, within: context.Context | None) -> None:
        self._within = within

    def _begin(self) -> None:
        self._before = context.get_current()
        if self._within is not None:
            context.attach(self._within)

    def _end(self, error: BaseException | None) -> None:
        if self._before is not None and context.get_current() is self._within:
            context.attach(self._before)

    def _returned(self, value: object) -> None:
        """The result is not the carried span's."""


@contextmanager
def continue_from(headers: Mapping[str, str] | None) -> Iterator[None]:
    """Spans inside join the run that sent these headers. Missing or malformed headers change nothing."""
    with _Within(_extract(headers or {})):
        yield


@guarded
def _extract(headers: Mapping[str, str]) -> context.Context:
    carrier = {name.lower(): value for name, value in headers.items()}
    within = _W3C.extract(carrier, context.get_current())
    if scope := _departures.get(carrier.get("traceparent", "")):
        within = context.set_value(SCOPE, scope, within)
        if scope._watch:
            within = context.set_value(FEED, scope._watch._feed, within)
        if scope.span.get_span_context().span_id == trace.get_current_span(within).get_span_context().span_id:
            within = trace.set_span_in_context(scope.span, within)
    return within


def carry(function: F) -> F:
    """`function`, bound to the current span wherever it is called: `pool.submit(carry(work), item)`."""
    within = context.get_current()

    def opener(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
        return _Within(within)

    return cast(F, decorate(function, opener))
