"""What a version that is about to be registered would break, and for whom."""

from msgspec import Struct

from spanlane.features.skills.declarations import Declaration
from spanlane.features.skills.diff import SkillChange, diff
from spanlane.features.skills.model import Skill, precedence
from spanlane.features.skills.usage import VersionUsage


class SkillCaller(Struct):
    version: str
    app: str
    agent: str | None
    calls: int


class SkillImpact(Struct):
    ref: str
    previous: str | None
    """The highest registered version below this one. It is None as well when this version is already registered."""
    breaking_changes: list[SkillChange]
    dependants: list[str]
    """The skills that name an earlier version whose callers would break."""
    callers: list[SkillCaller]
    """The agents that called such a version, with the most frequent first."""
    declared: list[Declaration]
    """The connected apps that refer to such a version, whether or not they have called it."""


def impact(new: Skill, registered: list[Skill], usage: list[VersionUsage], declared: list[Declaration]) -> SkillImpact:
    """`registered` has each name's highest version first, and `usage` is that of the new version's name."""
    versions = [skill for skill in registered if skill.name == new.name]
    earlier = [skill for skill in versions if precedence(skill.version) < precedence(new.version)]
    if not earlier or any(skill.version == new.version for skill in versions):
        return SkillImpact(new.ref, None, [], [], [], [])
    changes = [change for change in diff(earlier[0], new).changes if change.breaking]
    broken = {skill.ref for skill in earlier if diff(skill, new).breaking}
    dependants = [skill.ref for skill in registered if not broken.isdisjoint(skill.dependencies.skills)]
    callers = [
        SkillCaller(each.version, user.app, user.agent, user.calls)
        for each in usage
        if f"{each.skill}@{each.version}" in broken
        for user in each.users
    ]
    callers.sort(key=lambda each: -each.calls)
    affected = [each for each in declared if f"{each.skill}@{each.version}" in broken]
    return SkillImpact(new.ref, earlier[0].version, changes, dependants, callers, affected)
