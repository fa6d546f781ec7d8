"""Note which rules fire while one record is read. Ingest uses no recorder, and stores nothing of this."""

from copy import copy

from spanlane.normalize.content import Content
from spanlane.normalize.model import Facts
from spanlane.normalize.rule import Rule


class RuleRecorder:
    def __init__(self) -> None:
        self.content: Content | None = None
        self.fired: list[Rule] = []
        """The rules that changed a fact."""
        self.kind_from_rule = False

    def apply(self, rule: Rule, content: Content, facts: Facts) -> None:
        before = copy(facts)
        rule.apply(content, facts)
        if facts != before:
            self.fired.append(rule)
            self.kind_from_rule |= facts.kind != before.kind
