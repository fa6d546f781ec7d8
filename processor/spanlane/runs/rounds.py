"""Which pass through its hook's chain each handler belongs to."""

from collections.abc import Iterable

from spanlane.normalize.model import Handler


def number_rounds(calls: Iterable[tuple[str, str, int | None]]) -> list[int]:
    """The round of each (hook, handler id, stated round), given in the order of their starts.

    A stated round is believed. Otherwise a hook's next round begins when one of its handlers runs again.
    """
    current: dict[str, int] = {}
    ran: set[tuple[str, int, str]] = set()
    numbers = []
    for hook, handler, stated in calls:
        number = current.get(hook, 1)
        if stated:
            number = stated
        elif (hook, number, handler) in ran:
            number += 1
        current[hook] = number
        ran.add((hook, number, handler))
        numbers.append(number)
    return numbers


def count_rounds(handlers: Iterable[Handler]) -> dict[str, int]:
    """How many rounds each hook had, in the order that the hooks first ran."""
    calls = [(each.hook, each.id, each.round) for each in handlers if each.hook and not each.marker]
    rounds: dict[str, set[int]] = {}
    for (hook, _, _), number in zip(calls, number_rounds(calls), strict=True):
        rounds.setdefault(hook, set()).add(number)
    return {hook: len(numbers) for hook, numbers in rounds.items()}
