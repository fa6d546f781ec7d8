"""Wrap a handler, so that a captured message records it or skips it, and any other only calls it."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, overload

from spanlane_sdk import _capture
from spanlane_sdk._capture import captured, messages
from spanlane_sdk._decorate import by_sort, decorate, first_step
from spanlane_sdk._guard import guarded
from spanlane_sdk._scope import F
from spanlane_sdk._snapshot import designed, is_subject
from spanlane_sdk._step import Identity, Step
from spanlane_sdk._values import label

Function = Callable[..., Any]


@overload
def handler(function: F, /) -> F: ...
@overload
def handler(
    *,
    hook: str = "on_llm_request",
    plugin: str | None = None,
    method: str | None = None,
    category: str = "",
    priority: int = 0,
    snapshot: Function | None = None,
    skipped: Function | None = None,
) -> Callable[[F], F]: ...
def handler(function: Any = None, /, **options: Any) -> Any:
    """One step of a chain. `snapshot`, and `skipped` which stands in for a skipped handler, get its arguments."""

    def decorator(function: Any) -> Any:
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(decorator(function.__func__))
        wrapper, who = wrap(function, **options)
        _capture.rules.announce([who._asdict()])
        return wrapper

    return decorator if function is None else decorator(function)


def identify(plugin: str, method: str, category: str, priority: int, hook: str) -> Identity:
    if not isinstance(priority, int):
        raise TypeError(f"The priority of {plugin}.{method} must be a whole number, not {priority!r}.")
    plugin, method = label(plugin, 120), label(method, 120)
    return Identity(f"{plugin}.{method}", plugin, method, label(category, 120), int(priority), label(hook, 120))


def _names(function: Any) -> tuple[str, str]:
    """The class or else the module, and the function."""
    while isinstance(function, functools.partial):
        function = function.func
    if not hasattr(function, "__qualname__"):
        return type(function).__name__, "__call__"
    if inspect.ismethod(function) and not isinstance(function.__self__, type):
        return type(function.__self__).__name__, function.__name__
    *owners, name = function.__qualname__.split(".")
    module = str(function.__module__).rpartition(".")[2]
    return owners[-1] if owners and owners[-1] != "<locals>" else module, name


class _Call:
    """A call's arguments without `self`, and among them the subject: what the handler works on."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._count, self._keywords = len(args), list(kwargs)
        self._values = [*args, *kwargs.values()]

    @functools.cached_property
    def _place(self) -> int | None:
        places = range(len(self._values))[::-1]
        last = self._count - 1 if self._count else next(iter(places), None)
        return next((place for place in places if guarded(is_subject)(self._values[place])), last)

    @property
    def subject(self) -> object:
        return None if self._place is None else self._values[self._place]

    def view(self, snapshot: Function | None, result: object) -> object:
        subject, values = self.subject, list(self._values)
        if self._place is not None and result is not None and (type(result) is type(subject) or is_subject(result)):
            subject = values[self._place] = result
        if snapshot is None:
            return designed(subject)
        return snapshot(*values[: self._count], **dict(zip(self._keywords, values[self._count :], strict=True)))


def wrap(
    function: Function,
    *,
    hook: str = "on_llm_request",
    plugin: str | None = None,
    method: str | None = None,
    category: str = "",
    priority: int = 0,
    snapshot: Function | None = None,
    skipped: Function | None = None,
    view: Callable[[tuple[Any, ...], dict[str, Any], Any], object] | None = None,
) -> tuple[Any, Identity]:
    """`view` is for adapters: it makes the snapshot from the arguments and whatever was returned."""
    if not callable(function):
        raise TypeError(f"A handler must be callable, not {function!r}. Give the options by name, as in hook=.")
    names = _names(function)
    who = identify(plugin or names[0], method or names[1], category, priority, hook)
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-ins have none.
        signature = inspect.Signature()
    own = int(next(iter(signature.parameters), None) in ("self", "cls"))
    generates = by_sort(function, False, False, True, True)

    def instead(*args: Any, **kwargs: Any) -> Any:
        if skipped:
            return skipped(*args[own:], **kwargs)
        if generates:
            return ()
        return None if signature.return_annotation in (None, "None") else _Call(args[own:], kwargs).subject

    def choose(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Function:
        message = captured()
        if message is None:
            return function
        given, skip = (args[own:], kwargs), message.skips(who.id)
        seen = functools.partial(view, *given) if view else functools.partial(_Call(*given).view, snapshot)
        step = Step(who, message, seen, skip, generates)
        if skip:
            with step:
                return _same_sort(function, instead)
        return decorate(function, lambda *_: step)  # type: ignore[no-any-return]

    def call(*args: Any, **kwargs: Any) -> Any:
        return (choose(args, kwargs) if messages else function)(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await (choose(args, kwargs) if messages else function)(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from (choose(args, kwargs) if messages else function)(*args, **kwargs))

    async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = (choose(args, kwargs) if messages else function)(*args, **kwargs)
        step = first_step(inner)
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except BaseException as thrown:
                step = inner.athrow(thrown)

    wrapper: Function = by_sort(function, call, call_async, generate, generate_async)
    return functools.wraps(function)(wrapper), who


def _same_sort(function: Function, instead: Function) -> Function:
    """A stand-in may be a plain function, whatever the handler is."""

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        result = instead(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, None]:
        yield from instead(*args, **kwargs)

    async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        items = instead(*args, **kwargs)
        if hasattr(items, "__aiter__"):
            async for item in items:
                yield item
        else:
            for item in items:
                yield item

    return by_sort(function, instead, call_async, generate, generate_async)
