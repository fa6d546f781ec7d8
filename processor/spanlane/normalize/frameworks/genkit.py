"""Genkit, whose spans each carry the path of actions that led to them."""

import re

from spanlane.normalize.model import AGENT, EMBEDDING, LLM, STEP, Facts
from spanlane.normalize.rule import CLASSIFY, REFINE, Reading, rule
from spanlane.normalize.values import label

_GENERATE = ("generate", "util")
_actions = re.compile(r"\{([^{},]*),t:(\w+)").findall


@rule(CLASSIFY, STEP, conventions=("genkit",))
def generate(span: Reading, facts: Facts) -> None:
    """Genkit's `generate` runs the loop of model and tools, so it is an agent, and has the name of its flow."""
    path = _actions(span.detail("action_path") or "")
    # Each later turn is another `generate` inside the one before.
    if path[-1:] != [_GENERATE] or path[-2:-1] == [_GENERATE]:
        return
    name, kind = next((each for each in reversed(path) if each[1] in ("flow", "action")), ("", ""))
    facts.kind, facts.agent = AGENT, label(name) if kind == "flow" else None


@rule(REFINE, conventions=("genkit",))
def model(span: Reading, facts: Facts) -> None:
    """A model's action is named `plugin/model`. Any other action's counts only repeat those of its last call."""
    if facts.kind in (LLM, EMBEDDING):
        plugin, slash, name = (span.detail("action") or "").partition("/")
        facts.provider, facts.model = (label(plugin), label(name)) if slash else (None, label(plugin))
    else:
        facts.usage = None
