"""Wrap every handler of a registry, or none, and put the originals back."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from enum import Enum
from typing import Any, Self

from spanlane_sdk import _capture
from spanlane_sdk._handler import wrap

_MARK = "_spanlane_instrumented"


class Instrumented:
    """Call `restore`, or use it in `with`."""

    def __init__(self, registry: Any, attribute: str) -> None:
        self._registry, self._attribute = registry, attribute
        self._originals: list[tuple[Any, Any]] = []
        self.ids: list[str] = []

    def restore(self) -> None:
        """Finds each wrapper wherever the app has moved it since, and leaves what the app has replaced."""
        originals = {id(wrapper): original for wrapper, original in self._originals}
        for place in _places(self._registry, self._attribute, None):
            if id(place.function) in originals:
                place.put(originals[id(place.function)])
        _capture.rules.announce(removed=self.ids)
        self._originals, self.ids = [], []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()


class _Place:
    """Where a handler is kept: in the container itself, or in one of its entries."""

    def __init__(self, container: Any, key: Any, attribute: str, hook: str | None) -> None:
        self.entry, self.hook = container[key], hook
        self._by_item = True
        if isinstance(self.entry, Mapping):
            container, key = self.entry, attribute
        elif hasattr(self.entry, attribute):
            container, key, self._by_item = self.entry, attribute, False
        self._container, self._key = container, key
        self.function = self.said(attribute) if container is self.entry else self.entry

    def said(self, name: str) -> Any:
        return self.entry.get(name) if isinstance(self.entry, Mapping) else getattr(self.entry, name, None)

    def put(self, function: object) -> None:
        if self._by_item:
            self._container[self._key] = function
        else:
            setattr(self._container, self._key, function)


def _places(registry: Any, attribute: str, hook: str | None) -> list[_Place]:
    if not isinstance(registry, (Mapping, Sequence)) or isinstance(registry, str):
        raise TypeError(f"A registry is a list or a dict, not a {type(registry).__name__}.")
    places = []
    for key in list(registry) if isinstance(registry, Mapping) else range(len(registry)):
        if isinstance(registry, Mapping) and isinstance(registry[key], (MutableSequence, tuple)):
            places += _places(registry[key], attribute, key.name if isinstance(key, Enum) else str(key))
        else:
            places.append(_Place(registry, key, attribute, hook))
    return places


def instrument_handlers(
    registry: Sequence[Any] | MutableMapping[Any, Any],
    *,
    expects: Sequence[str] | Mapping[str, Sequence[str]] = ("request",),
    attribute: str = "handler",
    describe: Callable[[Any], Mapping[str, Any]] | None = None,
    **options: Any,
) -> Instrumented:
    """Raises `TypeError`, and changes nothing, unless every handler can be called with the arguments in `expects`."""
    planned, faults = [], []
    for place in _places(registry, attribute, None):
        said = {name: place.said(name) for name in ("plugin", "category", "priority", "hook")}
        found = {name: value for name, value in said.items() if isinstance(value, (str, int))}
        given: dict[str, Any] = options | ({"hook": place.hook} if place.hook else {}) | found
        try:
            wrapper, who = wrap(place.function, **given | dict(describe(place.entry) if describe else {}))
            if hasattr(place.function, _MARK):
                raise TypeError("it is instrumented already")
            if isinstance(expects, Mapping) and who.hook not in expects:
                raise TypeError(f"`expects` has no hook {who.hook}")
            inspect.signature(place.function).bind(*(expects[who.hook] if isinstance(expects, Mapping) else expects))
        except (TypeError, ValueError) as error:
            faults.append(f"{getattr(place.function, '__qualname__', type(place.function).__name__)}: {error}")
        else:
            setattr(wrapper, _MARK, True)
            planned.append((place, wrapper, who))
    functions = {(who.id, id(place.function)) for place, _, who in planned}
    shared = [name for name, count in Counter(name for name, _ in functions).items() if count > 1]
    faults += [f"{name}: several handlers have this id; name them with `describe`" for name in shared]
    if faults:
        raise TypeError(f"No handler was instrumented (expected arguments: {expects}). " + "; ".join(faults))
    done = Instrumented(registry, attribute)
    try:
        for place, wrapper, _ in planned:
            place.put(wrapper)
            done._originals.append((wrapper, place.function))
    except Exception as error:
        done.restore()
        raise TypeError(f"No handler was instrumented, because one can't be replaced: {error}") from error
    done.ids = [who.id for _, _, who in planned]
    _capture.rules.announce(who._asdict() for _, _, who in planned)
    return done
