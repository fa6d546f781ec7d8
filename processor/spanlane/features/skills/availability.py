"""Which of a skill's dependencies the app had when it ran a test."""

from itertools import zip_longest

from msgspec import Struct

from spanlane.features.skills.testing import Entry


class Availability(Struct):
    kind: str
    name: str
    available: bool | None


def availability(entries: list[Entry]) -> tuple[list[Availability], list[str]]:
    """Return each dependency's state, and warnings about those that are missing or unknown."""
    found = [
        Availability(need.kind, need.name, available)
        for entry in entries
        for need, available in zip_longest(entry.needs, entry.available)
    ]
    warnings = []
    for state, text in ((False, "Not available where the test ran: {}."), (None, "The app did not say if it has: {}.")):
        if names := [f"the {each.kind} {each.name}" for each in found if each.available is state]:
            warnings.append(text.format(", ".join(names)))
    return found, warnings
