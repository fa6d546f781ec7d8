"""What is derived from a run's spans. The API serves these as they are, and the store has a column for each field."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from msgspec import Raw, Struct

from spanlane.common.finding_kinds import ABOUT_THE_AGENT
from spanlane.normalize.model import Span

OK, ERROR, PAUSED, RUNNING, INCOMPLETE = "ok", "error", "paused", "running", "incomplete"
SKIPPED = "skipped"

BILLED, ESTIMATED, PRICE_FILE, MIXED, UNKNOWN_COST = "billed", "estimated", "price_file", "mixed", "unknown"
"""Where a cost comes from."""
REPLAYED = "replayed"
"""The source of the cost of a rerun's model call that was answered from the recording, and so cost nothing."""

PATIENCE_SECONDS = 600
"""How long after its last arrival a run with no root still reads as running."""

_EPOCH = datetime.fromtimestamp(0, UTC)


class Instant(int):
    """Nanoseconds since 1970."""

    __slots__ = ()

    def moment(self) -> datetime:
        return _EPOCH + timedelta(microseconds=self // 1000)

    @classmethod
    def of(cls, moment: datetime) -> "Instant":
        return cls((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000)


class Finding(Struct, gc=False):
    kind: str
    span_id: str
    message: str
    about: Literal["agent", "data"] = "data"
    """This follows from the kind, so it is not stored."""

    def __post_init__(self) -> None:
        self.about = "agent" if self.kind in ABOUT_THE_AGENT else "data"


class Occurrence(Struct, gc=False):
    """The first place in a run where a problem shows."""

    id: str
    """The problem's id."""
    kind: str
    span_id: str
    place: str
    """The tool, model, agent or step where it began."""
    type: str
    title: str
    message: str
    """The error's key line with nothing masked, or the finding's message."""


class Step(Struct, gc=False):
    """A span, with only the tokens and cost that no other step accounts for."""

    span_id: str
    parent_span_id: str | None
    kind: str
    name: str
    agent: str | None
    agent_run: int | None
    model: str | None
    tool: str | None
    called_agent: str | None
    status: str
    started_at: Instant
    duration_ms: float
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cost_usd: float | None = None
    error: str | None = None
    skill: str | None = None
    """The skill is written as `name@version`."""
    skill_outcome: str | None = None
    cost_source: str | None = None
    error_inferred: bool = False
    """The sender stated no failure, but the tool's result is an error."""

    @property
    def unpriced_calls(self) -> int:
        """This is one if the step used something and has no cost, so that it can be summed like a total's count."""
        return int(self.cost_source == UNKNOWN_COST)


class SkillCall(Struct, gc=False):
    """A step that calls a skill, with the tokens and cost of the steps beneath it too."""

    span_id: str
    skill: str
    version: str
    outcome: str
    agent: str | None
    started_at: Instant
    duration_ms: float
    recursive: bool
    """It is inside another call of the same version, whose figures include its own."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    unpriced_calls: int = 0


class AgentRun(Struct, gc=False):
    """One turn of an agent at the work, from taking over to finishing or handing off."""

    index: int
    agent: str
    span_id: str
    parent: int | None
    parent_agent: str | None
    depth: int
    called_by: str | None
    status: str
    started_at: Instant
    duration_ms: float
    parallel_with: list[str]


class Event(Struct, tag="debug", gc=False):
    id: str
    debug_type: str
    agent: str | None
    time: Instant
    span_id: str
    inferred: bool
    data: Raw


class Run(Struct):
    id: str
    app: str
    environment: str | None
    name: str
    session_id: str | None
    user_id: str | None
    status: str
    started_at: Instant
    duration_ms: float
    span_count: int
    agents: list[str]
    models: list[str]
    tools: list[str]
    llm_calls: int
    tool_calls: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cost_usd: float | None = None
    input_summary: str | None = None
    output_summary: str | None = None
    error: str | None = None
    findings: list[Finding] = []
    hooks: dict[str, int] = {}
    """The rounds of each hook whose handlers were captured."""
    unpriced_calls: int = 0
    """Model calls that have tokens and no cost. With any, `cost_usd` is only a part of what the run cost."""
    has_ai_step: bool = False
    """Without one it is a plain trace, such as a web request's, which lists and totals leave out."""
    cost_source: str | None = None
    release: str | None = None
    tags: list[str] = []
    metadata: dict[str, str] = {}
    path: list[str] = []
    """Its agents and tools in order, as `agent:NAME` and `tool:NAME`, with repeats folded."""
    prompts: dict[str, str] = {}
    """The id of each agent's prompt version, by the agent's name."""
    problems: list[str] = []
    """The ids of its problems."""
    occurrences: list[Occurrence] = []
    """Where each of those first shows, in the same order."""
    rerun_of: str | None = None
    """The id of the run that this is a rerun of. Lists, totals and problems leave reruns out."""
    rerun_id: str | None = None
    """The runs that one start of the program sent have this in common."""


class Assembled(Struct):
    run: Run
    steps: list[Step]
    agent_runs: list[AgentRun]
    events: Sequence[Event]
    sources: Sequence[Span]
    """The span behind each step, with its log records joined."""
    record_count: int
    """Distinct spans and log records. It only grows, so it orders a run's generations."""
    tenants: list[str] = []
    """The reader sets this to the tenants whose parts of the trace the run joins."""
    memo: dict[Any, Any] = {}
    """This holds what is worked out from the run, which a big run keeps from one request to the next."""
    skill_calls: Sequence[SkillCall] = ()
    """These are for the store, which serves them through SQL and does not read them back."""
    services: list[str] = []
    """The reader lists the services taken from the records with no tenant. If only some, `tenants` lacks theirs."""
