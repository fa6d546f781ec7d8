"""What one span suggests about agents and handoffs. Assembly weighs it against the rest of the run."""

from msgspec import Struct


class _Evidence(Struct, array_like=True, frozen=True, gc=False):
    pass


class TurnOf(_Evidence, frozen=True, tag=1):
    """An agent without a span owns this step and the siblings that follow."""

    agent: str


class AgentAbove(_Evidence, frozen=True, tag=2):
    """This step only occurs inside an agent, whose span is this many levels up."""

    levels: int


class MaybeAgent(_Evidence, frozen=True, tag=3):
    """Its instrumentation calls it an agent whether or not it is one, so better evidence in the run overrules that."""


class HandedBack(_Evidence, frozen=True, tag=4):
    """This model call's history ends with another agent's giving control back."""


class SentTo(_Evidence, frozen=True, tag=5):
    """A message went to this agent. It is a handoff when the step that sent it has `transfer_from`."""

    agent: str


class ReturnsResult(_Evidence, frozen=True, tag=6):
    """This tool returns the agent's result, and is a handoff if it runs an agent."""


class MayTakeOver(_Evidence, frozen=True, tag=7):
    """If this agent runs as another's last act, with no tool between, it was handed that one's work."""


class NamedAbove(_Evidence, frozen=True, tag=8):
    """This step names its agent, so a plain step of that name above it is the agent's span."""

    agent: str


AgentEvidence = TurnOf | AgentAbove | MaybeAgent | NamedAbove
HandoffEvidence = HandedBack | SentTo | ReturnsResult | MayTakeOver
