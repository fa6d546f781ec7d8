"""The sentences of a comparison. They say what differs, and never why."""

from spanlane.analysis.shifts import Trait
from spanlane.features.changes.model import Difference

_SUBJECTS = {
    "tool": "`{}` is called in",
    "agent": "The agent `{}` takes part in",
    "skill": "The skill `{}` is used in",
    "model": "The model `{}` is used in",
    "problem": "The problem “{}” is in",
    "status": "An error ends",
    "path": "The path `{}` is taken by",
    "edge": "The step `{}` is taken by",
    "tag": "The tag `{}` is on",
    "user": "The user `{}` has",
}
_WITH_USERS = ("tool", "agent", "skill", "problem", "status", "edge", "path")


def percent(share: float, digits: int = 0) -> str:
    """Only none and all are written as 0% and 100%."""
    while digits < 6 and 0 < share < 1 and not 0 < round(100 * share, digits) < 100:
        digits += 1
    return f"{100 * share:.{digits}f}%"


def _shares(a: float, b: float) -> tuple[str, str]:
    digits = 1 if abs(a - b) < 0.01 else 0
    return percent(a, digits) if a else "none", percent(b, digits) if b else "none"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def of_trait(trait: Trait, found: Difference, replaced: Trait | None, twins: list[str]) -> str:
    """A problem's value is its title here."""
    pattern = _SUBJECTS.get(trait.field)
    subject = pattern.format(trait.value) if pattern else f"`{trait.field}` is `{trait.value}` in"
    before, after = _shares(found.a, found.b)
    text = f"{subject} {after if found.b else 'no'}{' of' if found.b else ''} runs, "
    text += f"{'up' if found.b > found.a else 'down'} from {before}"
    if replaced:
        text += f", in place of `{replaced.value}`"
    if found.users and found.b > found.a and trait.field in _WITH_USERS:
        text += f", for {plural(found.users, 'user')}"
    if twins:
        more = f" and {len(twins) - 3} more" if len(twins) > 3 else ""
        text += f". Nearly the same runs have {', '.join(f'`{each}`' for each in twins[:3])}{more}"
    return text + "."


def _verb(before: float, after: float) -> str:
    return "rose" if after > before else "fell"


def of_score(name: str, before: float, after: float) -> str:
    digits = next((n for n in range(2, 6) if round(before, n) != round(after, n)), 6)
    return f"The score `{name}` {_verb(before, after)} from {before:,.{digits}f} to {after:,.{digits}f}."


def of_label(name: str, label: str, before: float, after: float) -> str:
    was, now = _shares(before, after)
    direction = "up" if after > before else "down"
    return f"The score `{name}` is `{label}` in {now} of the runs that have it, {direction} from {was}."


def _by(before: float, after: float) -> str:
    return f"{_verb(before, after)} {abs(after / before - 1):,.0%}" if before else "rose from nothing"


def of_cost(before: float, after: float, from_one_user: bool) -> str:
    return f"Cost per run {_by(before, after)}{', mostly from one user' if from_one_user else ''}."


def of_duration(before: float, after: float, figure: str) -> str:
    was, now = (f"{ms / 1000:,.1f} s" if ms >= 1000 else f"{ms:.3g} ms" for ms in (before, after))
    return f"The {figure} duration {_by(before, after)}, from {was} to {now}."


def since(release: str, sentence: str) -> str:
    return f"Since {release}, {sentence[0].lower()}{sentence[1:]}"
