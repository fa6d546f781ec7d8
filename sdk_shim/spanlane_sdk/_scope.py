"""One span, as a context manager, a handle and a decorator."""

import traceback
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, cast

from opentelemetry import context, trace

from spanlane_sdk import _setup
from spanlane_sdk._debug import FEED, Failure, Feed, Watch
from spanlane_sdk._decorate import argument_reader, decorate
from spanlane_sdk._guard import guarded
from spanlane_sdk._standard_spans import followed
from spanlane_sdk._values import label, text

F = TypeVar("F", bound=Callable[..., Any])

SCOPE = context.create_key("spanlane-scope")
_STACK_LIMIT = 32_000


class Scope:
    """A plain step. Each other kind says how it names its span and records its input and output."""

    _kind: ClassVar[str] = "step"
    _span_kind: ClassVar[trace.SpanKind] = trace.SpanKind.INTERNAL
    _input_key: ClassVar[str] = "input.value"
    _output_key: ClassVar[str] = "output.value"

    span: trace.Span = trace.INVALID_SPAN
    """The OpenTelemetry span, for attributes of your own."""
    _parent: "Scope | None" = None
    _agent: str | None = None
    _watch: Watch | None = None
    _before: context.Context | None = None
    _output: str | None = None
    _ended_at: int | None = None

    def __init__(self, name: object = None, input: object = None, attributes: dict[str, object] | None = None) -> None:
        self._name, self._input, self._attributes = name, input, attributes

    @property
    def run_id(self) -> str | None:
        """The id is None when nothing is traced, as before `init`."""
        trace_id = self.span.get_span_context().trace_id
        return f"{trace_id:032x}" if trace_id else None

    @guarded
    def output(self, value: object) -> None:
        if value is not None:
            self._output = self._encode_output(value)
            self.span.set_attribute(self._output_key, self._output)

    @guarded
    def usage(
        self, input_tokens: int | None = None, output_tokens: int | None = None, cached_input_tokens: int | None = None
    ) -> None:
        """`input_tokens` includes the cached ones."""
        counts = {
            "gen_ai.usage.input_tokens": input_tokens,
            "gen_ai.usage.output_tokens": output_tokens,
            "gen_ai.usage.cache_read.input_tokens": cached_input_tokens,
        }
        self.span.set_attributes({key: count for key, count in counts.items() if count is not None})

    def __enter__(self) -> Self:
        self._begin()
        return self

    def __exit__(self, kind: object, error: BaseException | None, stack: object) -> None:
        self._end(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, stack: object) -> None:
        self._end(error)

    def __call__(self, function: F) -> F:
        name = self._default_name(function) if self._name is None else self._name
        read = argument_reader(function)

        def opener(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
            given = self._from_arguments(read(args, kwargs)) if self._input is None else self._input
            return type(self)(name, given, self._attributes)

        self._note(function, name)
        return cast(F, decorate(function, opener))

    def _note(self, function: Callable[..., Any], name: object) -> None:
        """Hears of each function that is decorated."""

    def _body(self, function: F) -> F:
        """What to call for a decorated function. A rerun's hook replaces this, to give a tool its recorded result."""
        return function

    def _default_name(self, function: object) -> str | None:
        return getattr(function, "__name__", type(function).__name__)

    def _from_arguments(self, arguments: dict[str, Any]) -> object:
        return next(iter(arguments.values())) if len(arguments) == 1 else arguments or None

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        """The span's name and first attributes."""
        return name, {}

    def _encode_attribute(self, key: str, value: object) -> str:
        return label(value)

    def _encode_input(self, value: object) -> str:
        return text(value)

    def _encode_output(self, value: object) -> str:
        return text(value)

    def _returned(self, value: object) -> None:
        if self._output is None:
            self.output(value)

    @guarded
    def _begin(self) -> None:
        before = context.get_current()
        parent = self._parent = cast("Scope | None", before.get(SCOPE))
        name = self._kind if self._name is None else label(self._name)
        self._agent = name if self._kind == "agent" else parent._agent if parent else None
        title, attributes = self._describe(name)
        if self._attributes:
            attributes |= {
                key: self._encode_attribute(key, value) for key, value in self._attributes.items() if value is not None
            }
        if self._input is not None:
            attributes[self._input_key] = self._encode_input(self._input)
        self.span = _setup.tracer.start_span(title, before, self._span_kind, attributes)
        self._before = before
        context.attach(context.set_value(SCOPE, self, trace.set_span_in_context(self.span, before)))
        if feed := before.get(FEED):
            seen = followed(self.span) if self.span.is_recording() else None
            above = (seen.above(working=self._kind != "agent") if seen else None) or (parent._watch if parent else None)
            kind = "step" if seen and seen.repeats(self._kind, name) else self._kind
            self._watch = Watch(cast(Feed, feed), kind, name, self.span, self._input, above)
            if seen:
                seen.watch = self._watch

    @guarded
    def _end(self, error: BaseException | None) -> None:
        if self._before is None:
            return
        # A generator may finish in another task or thread, where a token is void and the context is not ours to reset.
        inner = cast("Scope | None", context.get_value(SCOPE))
        while inner is not None and inner is not self:
            inner = inner._parent
        if inner is self:
            context.attach(self._before)
        self._before = None
        failure = None if error is None else self._record(error)
        try:
            self.span.end(self._ended_at)
        finally:
            if self._watch:
                self._watch.end(self._output, failure)

    @guarded
    def _record(self, error: BaseException) -> Failure | None:
        if isinstance(error, GeneratorExit) or (isinstance(error, SystemExit) and not error.code):
            return None
        kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
        message = label(error, _STACK_LIMIT)
        stack = "".join(label(part, _STACK_LIMIT // 4) for part in traceback.format_exception(error))
        stack = stack if len(stack) <= _STACK_LIMIT else "…" + stack[-_STACK_LIMIT:]
        details = {"exception.type": kind, "exception.message": message, "exception.stacktrace": stack}
        self.span.add_event("exception", details)
        self.span.set_attribute("error.type", kind)
        self.span.set_status(trace.StatusCode.ERROR, message)
        return Failure(kind, message, stack)


def current() -> Scope:
    """The innermost open scope, as in a decorated function. Outside any, a handle that records nothing."""
    return cast("Scope | None", context.get_value(SCOPE)) or Scope()
