"""Which of a skill's dependencies the app had when it ran a test, and how production differs."""

from collections import defaultdict
from itertools import zip_longest

from msgspec import Struct

from spanlane.features.skills.testing import Entry, State

_DIFFERENCES: dict[tuple[bool | None, bool | None], str] = {
    (True, False): "Production differs: {} lacks {}, which this test had.",
    (False, True): "Production differs: {} has {}, which this test lacked.",
    (None, False): "Production may differ: {} lacks {}.",
    (True, None): "Production may differ: {} did not say if it has {}.",
}
"""The keys say whether a dependency is available where the test ran, and in production."""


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


def differences(tested: list[Availability], probe: Entry) -> list[str]:
    """Return warnings about where production, as it answered a probe, differs from where the test ran."""
    production = f"{probe.test.app} in {probe.test.environment}"
    if probe.state is State.ASKED:
        return [f"{production} did not answer in time, so its dependencies were not compared."]
    here = {(each.kind, each.name): each.available for each in tested}
    names = defaultdict(list)
    for each in availability([probe])[0]:
        if text := _DIFFERENCES.get((here.get((each.kind, each.name)), each.available)):
            names[text].append(f"the {each.kind} {each.name}")
    return [text.format(production, ", ".join(its_names)) for text, its_names in names.items()]
