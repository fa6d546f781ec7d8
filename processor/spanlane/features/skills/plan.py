"""Where an online test runs, and with which cases."""

from typing import Any

from spanlane.features.skills.boundaries import Case, suite
from spanlane.features.skills.model import Skill
from spanlane.features.skills.testers import Offer
from spanlane.features.skills.testing import MAX_CASES
from spanlane.features.skills.verdict import scrubbed

_PRODUCTION = ("production", "prod")


class NoTester(Exception):
    """No connected app can run the test."""


class BadTest(Exception):
    """The request must change before the test can run."""


def choose_tester(skill: Skill, offers: list[Offer], app: str | None, environment: str | None) -> Offer:
    """A test has real effects, so where it runs is never guessed."""
    there = [each for each in offers if app in (None, "", each.app) and environment in (None, each.environment)]
    able = [each for each in there if each.runs(skill)]
    if not there:
        who = f"No process of {app}" if app else "No app"
        where = f" in the environment {environment}" if environment else ""
        raise NoTester(f"{who} is connected for tests{where}. Call spanlane_sdk.accept_tests() in it.")
    if not able:
        fix = (
            "Pass model= to accept_tests()" if skill.kind == "prompt" else "Decorate a function with spanlane_sdk.skill"
        )
        apps = ", ".join(sorted({each.app for each in there}))
        raise NoTester(f"No connected app can run {skill.ref}. {fix} in one of: {apps}")
    for field in ("app", "environment"):
        if len(names := sorted({getattr(each, field) for each in able})) > 1:
            raise BadTest(f"{field}: several can run {skill.ref}. Name one of: {', '.join(map(repr, names))}")
    return able[0]


def production_testers(skill: Skill, offers: list[Offer], chosen: Offer) -> list[Offer]:
    """Those to compare a test's dependencies with: the same app in production, or else any that has the skill there."""
    if chosen.environment.lower() in _PRODUCTION:
        return []
    there = [each for each in offers if each.environment.lower() in _PRODUCTION]
    found = [each for each in there if each.app == chosen.app] or [each for each in there if each.runs(skill)]
    # An app may have several kinds of process, of which those that have the skill count.
    found = [each for each in found if each.runs(skill)] or found
    return [*{each.app: each for each in reversed(found)}.values()]


def choose_cases(skill: Skill, given: dict[str, Any] | None, offer: Offer) -> tuple[list[Case], list[str]]:
    """Return the given input as a case, or else the skill's suite, with the warnings that the report needs."""
    cases = suite(skill) if given is None else [Case("input", given, None)]
    if not isinstance(scrubbed(given or {}), dict):
        raise BadTest("input: it holds what looks like a credential. Let the app supply that")
    warnings = []
    if len(cases) > MAX_CASES:
        warnings.append(f"The suite has {len(cases)} cases, and only the first {MAX_CASES} were run.")
        cases = cases[:MAX_CASES]
    if any(scrubbed(case.input) != case.input for case in cases):
        warnings.append("An input held what looks like a credential, which was replaced before it was sent.")
    if offer.environment.lower() not in _PRODUCTION:
        where = f"the environment {offer.environment}" if offer.environment else "an environment with no name"
        warnings.append(f"This ran in {where}, not in production, where dependencies may differ.")
    return cases, warnings
