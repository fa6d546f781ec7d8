"""A span as assembly sees it: the same fields whatever its convention, with content cut down to short summaries."""

from msgspec import Struct

from spanlane.normalize.evidence import AgentEvidence, HandoffEvidence

AGENT, LLM, TOOL, HANDOFF = "agent", "llm", "tool", "handoff"
EMBEDDING, RETRIEVAL, WORKFLOW, STEP = "embedding", "retrieval", "workflow", "step"
HANDLER = "handler"

FINISHED, STARTED, NOTE, EVENT = 0, 1, 2, 3
"""A record is a finished span, the report that one has started, a log record that adds to one, or one in its place."""

FINE, FAILED, PAUSED, DIVERTED = 0, 1, 2, 3
"""How a span ended. DIVERTED is an exception used as control flow."""

BY_LENGTH, BY_FILTER = "length", "filter"
"""What cut a model's reply off."""

NOT_OFFERED = "not offered"

NAME_LIMIT = 256

REDACTED_SCOPE = "spanlane.export"
"""The instrumentation scope of every record in a redacted export."""

SKILL_TEST = "skill-test"
"""The environment of a run that tests a skill."""


class Usage(Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
    """`input` includes both kinds of cached tokens, and `output` includes reasoning."""

    input: int | None
    output: int | None
    cache_read: int | None = None
    cache_write: int | None = None
    units: tuple[tuple[str, float], ...] = ()
    """Whatever else may have a rate of its own, such as audio tokens, by its name in genai-prices."""
    tier: str | None = None
    """The service tier, unless it is the standard one."""
    billed: float | None = None
    """The dollars that the sender was really charged."""
    may_be_running_total: bool = False


class Failure(Struct, array_like=True, frozen=True, gc=False):
    type: str | None
    message: str | None
    stack: str | None
    inferred: bool = False
    """No status said so: the call returned an error as its result."""


class Call(Struct, array_like=True, frozen=True, gc=False):
    """A tool call that a model asked for, or with no `name`, the result that it was given back."""

    id: str | None
    name: str | None
    content: str | None
    failed: bool = False
    """The message itself flags the result as an error."""
    error: Failure | None = None
    """The error that the result is, flagged or not."""
    fault: str | None = None
    """A request's tool was NOT_OFFERED, or else this says how its arguments break the tool's schema."""


class Stated(Struct, array_like=True, frozen=True, gc=False):
    """A debug event in the sender's own words."""

    id: str | None
    debug_type: str
    time: int
    data: str


class Prefix(Struct, array_like=True, frozen=True, gc=False):
    """How a prompt opens, as hashes that stay the same from call to call while it does."""

    system: int
    early: int
    """As much of the system text as the shortest prefix that providers cache."""
    wording: int
    """Its start without the digits that times, counters and ids are made of."""
    ending: int
    length: int
    """This counts the characters of the system text."""
    request: int
    """The first message after the system text."""
    messages: int


class Handler(Struct, array_like=True, frozen=True, gc=False):
    """A step of a captured chain, or with `marker`, the span that says that the rest were left out."""

    id: str
    hook: str
    round: int | None
    skipped: bool
    marker: bool


class Logged(Struct, array_like=True, frozen=True, gc=False):
    """What an event sender's record says about its place in a run."""

    kind: str
    """The sender's file declares the kind."""
    started: bool
    duration: int
    subagent_id: str
    sent_in: str
    """The id of the span during which an event was logged."""
    aside: bool


class Rerun(Struct, array_like=True, frozen=True, gc=False):
    """The marks on all that a program sends while it reruns a recorded run."""

    of: str
    """The id of the original run."""
    id: str | None
    app: str | None
    """The app of the original run, which a program on a laptop may not know by the same name."""
    live: bool
    """Some model calls may have reached a provider. The others were then served with no usage."""


class Facts(Struct, omit_defaults=True, gc=False):
    """These facts are stored beside each record."""

    service: str
    environment: str
    library: str
    """The instrumentation scope."""
    kind: str = STEP
    form: int = FINISHED
    session: str | None = None
    within: str | None = None
    """An agent's name that descendants inherit: that agent starts where it changes."""
    agent: str | None = None
    """On an agent span, its name. On any other, only a claim about who it works for."""
    input: str | None = None
    """For a tool, its arguments as JSON; otherwise the text of the latest request."""
    output: str | None = None
    tool: str | None = None
    call_id: str | None = None
    """The id of a tool call, or of a model's response."""
    model: str | None = None
    provider: str | None = None
    usage: Usage | None = None
    calls: tuple[Call, ...] = ()
    past_calls: tuple[Call, ...] = ()
    """The latest tool calls and results in the prompt, from a sender whose replies leave their calls out."""
    requested_model: str | None = None
    user: str | None = None
    title: str | None = None
    """A better name than the span's own."""
    outcome: int = FINE
    failure: Failure | None = None
    error_result: Failure | None = None
    """The error that a tool returned as its result."""
    agent_evidence: AgentEvidence | None = None
    hides_failure: bool = False
    """An agent span that reports success even when its last model call killed it."""
    delegates_to: str | None = None
    """The agent that this tool asks to work for it, wherever that agent's spans are; empty if it names none."""
    transfer_to: str | None = None
    """The agent that this step may be handing over to; empty if it names none."""
    transfer_from: str | None = None
    handoff_evidence: HandoffEvidence | None = None
    stated: tuple[Stated, ...] = ()
    remote_parent: bool = False
    dropped: int = 0
    started_as: tuple[str, str] | None = None
    """The parent's id and the name of a span that has only started."""
    only_request: bool = False
    """This model call's prompt has no text or tool result after the latest request."""
    digest: int | None = None
    """This is a hash of a tool's whole arguments and result, where its summaries leave some out."""
    prefix: Prefix | None = None
    """Only a prompt that is long enough to be cached has a prefix."""
    overwritten: bool = False
    """This is the caller's span, on which an instrumentation described each model call over the one before."""
    handler: Handler | None = None
    skill: str | None = None
    """The skill that this step is a call of, as `name@version`."""
    skill_outcome: str | None = None
    logged: Logged | None = None
    guessed: bool = False
    """Its kind or its tokens were read by the names of keys that no convention claims."""
    looks_like: str | None = None
    """The kind that a plain step's names suggest, though it could not be read as one."""
    release: str | None = None
    tags: tuple[str, ...] = ()
    metadata: tuple[tuple[str, str], ...] = ()
    prompt_version: str | None = None
    """The version that the sender states, as `name@version`. The name may be empty."""
    system_hash: int | None = None
    """This hashes the system prompt without what is filled in for each call."""
    tools_hash: int | None = None
    prompt_characters: int | None = None
    """Only a model call with no count of input tokens is measured."""
    cut_off_by: str | None = None
    rerun: Rerun | None = None


class Span(Struct, array_like=True, gc=False):
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    fingerprint: int
    facts: Facts
