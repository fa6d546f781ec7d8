"""Run each call of a function, of any of Python's four sorts, in a scope of its own."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from opentelemetry import context

from spanlane_sdk._values import VALUE_LIMIT

if TYPE_CHECKING:
    from spanlane_sdk._scope import Scope

T = TypeVar("T")
Opener = Callable[[tuple[Any, ...], dict[str, Any]], "Scope"]
"""Makes the scope for one call, from its arguments."""


class _Body:
    """A generator's own trace context, which is current only while the generator runs."""

    def __init__(self, scope: "Scope") -> None:
        self._scope, self._context = scope, context.get_current()
        self._chunks: list[str] = []
        self._room = VALUE_LIMIT

    def __enter__(self) -> None:
        self._token = context.attach(self._context)

    def __exit__(self, *_: object) -> None:
        self._context = context.get_current()
        context.detach(self._token)

    def begin(self) -> None:
        with self:
            self._scope.__enter__()

    def yielded(self, item: object) -> None:
        if type(item) is str and item and self._room >= 0:
            self._chunks.append(item)
            self._room -= len(item)

    def end(self, result: object, error: BaseException | None) -> None:
        self._scope._returned(("".join(self._chunks) or None) if result is None else result)
        with self:
            self._scope.__exit__(None, error, None)


def decorate(function: Callable[..., Any], opener: Opener) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, opener))

    def call(*args: Any, **kwargs: Any) -> Any:
        with opener(args, kwargs) as scope:
            result = scope._body(function)(*args, **kwargs)
            scope._returned(result)
            return result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with opener(args, kwargs) as scope:
            result = await scope._body(function)(*args, **kwargs)
            scope._returned(result)
            return result

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner, body = function(*args, **kwargs), _Body(opener(args, kwargs))
        resume, value = inner.send, None
        body.begin()
        while True:
            try:
                with body:
                    item = resume(value)
            except StopIteration as stop:
                body.end(stop.value, None)
                return stop.value
            except BaseException as error:
                body.end(None, error)
                raise
            body.yielded(item)
            try:
                resume, value = inner.send, (yield item)
            except BaseException as thrown:  # closing too, which is a thrown GeneratorExit
                resume, value = inner.throw, thrown

    async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner, body = function(*args, **kwargs), _Body(opener(args, kwargs))
        step = first_step(inner)
        body.begin()
        while True:
            try:
                with body:
                    item = await step
            except StopAsyncIteration:
                body.end(None, None)
                return
            except BaseException as error:
                body.end(None, error)
                raise
            body.yielded(item)
            try:
                step = inner.asend((yield item))
            except BaseException as thrown:
                step = inner.athrow(thrown)

    wrapper: Callable[..., Any] = by_sort(function, call, call_async, generate, generate_async)
    return functools.wraps(function)(wrapper)


def by_sort(function: Callable[..., Any], plain: T, coroutine: T, generator: T, async_generator: T) -> T:
    sorts = (
        (inspect.isasyncgenfunction, async_generator),
        (inspect.isgeneratorfunction, generator),
        (inspect.iscoroutinefunction, coroutine),
    )
    targets = function, type(function).__call__
    return next((each for test, each in sorts if any(map(test, targets))), plain)


def first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hidden from the event loop, which would otherwise close it and its wrapper at once, and report the clash."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def argument_reader(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Names a call's arguments, leaving out `self` and `cls`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    skipped = int(names[:1] in (["self"], ["cls"]))

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(names[skipped:], args[skipped:], strict=False))
        if len(args) > len(names):
            named[rest] = args[len(names) :]
        return named | kwargs

    return read
