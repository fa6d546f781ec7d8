"""Why a record was read as it was, worked out by reading it again."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from spanlane.normalize.content import Content
from spanlane.normalize.convention import ANY, FIELDS, Convention
from spanlane.normalize.model import AGENT, HANDOFF, LLM, NAME_LIMIT, STEP, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.rule_recorder import RuleRecorder
from spanlane.normalize.span import normalize
from spanlane.normalize.values import clip, first


class Reason(Struct):
    by: Literal["convention", "rule", "inference", "run"]
    name: str | None
    """This names the convention or the rule."""
    text: str


_KIND_OF_FIELD = {
    **dict.fromkeys(("tool", "call_id", "arguments", "result"), (TOOL,)),
    **dict.fromkeys(("transfer_from", "transfer_to"), (HANDOFF,)),
    "own_name": (AGENT, TOOL),
    "response_id": (LLM,),
}
"""Fields that are read only on some kinds of span."""


def reasons_for(record: Record) -> tuple[Facts, list[Reason]]:
    recorder = RuleRecorder()
    facts = normalize(record, recorder).facts
    content = recorder.content
    if content is None:
        return facts, []
    reasons = []
    if declared := next(_declarations(content), None):
        reasons.append(declared)
    elif not recorder.kind_from_rule:
        how = "" if facts.kind == STEP else f" Its name and attributes suggest {facts.kind}."
        reasons.append(Reason("inference", None, f"No convention states this span's kind.{how}"))
    reasons += _sources(content, facts)
    return facts, reasons + [Reason("rule", rule.name, rule.reason) for rule in recorder.fired]


def _declarations(content: Content) -> Iterator[Reason]:
    """Each statement of the span's kind, best first."""

    def reason(convention: Convention, evidence: str, kind: str) -> Reason:
        return Reason("convention", convention.name, f"{convention.title}: {evidence}, so the kind is {kind}.")

    plan = content.plan
    for each in plan.conventions:
        for name in each.span_names:
            if name.expression.fullmatch(content.name[:NAME_LIMIT]):
                yield reason(each, f'the span\'s name fits "{name.pattern}"', name.kind)
    for key, meanings in plan.kinds:
        each = next(each for each in plan.conventions if each.kinds.get(key) is meanings)
        value = (first(content.attributes, (key,)) or "").strip('"')
        if value and (kind := meanings.get(value.lower()) or meanings.get(ANY)):
            yield reason(each, f'{key} is "{clip(value, 80)}"', kind)


def _sources(content: Content, facts: Facts) -> Iterator[Reason]:
    """For each convention, the fields whose best key it gave."""
    plan = content.plan
    given: dict[str | None, list[str]] = {}
    for field in FIELDS:
        key = next((key for key in getattr(plan.fields, field) if first(content.attributes, (key,))), None)
        if key and facts.kind in _KIND_OF_FIELD.get(field, (facts.kind,)):
            giver = next((each.name for each in plan.conventions if key in getattr(each.fields, field)), None)
            given.setdefault(giver, []).append(f"{field} is in {clip(key, 80)}")
    for each in plan.conventions:
        if each.name in given:
            yield Reason("convention", each.name, f"{each.title}: {', '.join(given[each.name])}.")
    if None in given:
        yield Reason("inference", None, f"The keys' own names suggest that {', '.join(given[None])}.")
