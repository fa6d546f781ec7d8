"""What a rerun needs of a run: what each model call was sent, what it answered, and what each tool returned."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
FinishReason = Literal["stop", "tool_calls", "length", "content_filter"]


class CallFailure(Struct):
    status: int
    message: str
    """These are the provider's own words, without what clients and frameworks put around them."""


class RecordedCall(Struct, omit_defaults=True):
    span_id: str
    agent: str | None = None
    model: str | None = None
    request: list[Json] | None = None
    """Each message is a role and parts. Calls share the messages that they repeat, so never change one."""
    tool_names: list[str] | None = None
    """The tools on offer, if they were recorded."""
    reply: list[Json] = []
    """This is one message, in which every tool call has an id and arguments, or none if the call failed."""
    finish_reason: FinishReason = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
    failure: CallFailure | None = None


class RecordedTool(Struct, omit_defaults=True):
    """One call of a tool."""

    call_id: str
    """It is empty if no reply asked for the call."""
    name: str
    arguments: Any = None
    result: str | None = None
    """The result is as the next request recorded it, or else as the tool's own span did."""
    failed: bool = False
    runs_agent: bool = False
    """It hands over to an agent or makes model calls itself, so a recorded result can't take its place."""
    span_id: str | None = None
    error: str | None = None
    """The exception that it raised, as `Type: message`."""
    returned: str | None = None
    """What a function of the SDK returned, if the program gave the model something else."""


class Recording(Struct):
    run_id: str
    app: str
    started_at: datetime
    input: str | None
    answer: str | None
    status: str
    calls: list[RecordedCall]
    """They are in the order of their starts."""
    tools: list[RecordedTool] = []
    warnings: list[str] = []
    """Each sentence says how a rerun may differ from the run."""
    lacks: list[str] = []
    """Each sentence says why the run can't be rerun, and what to turn on."""
    direct_tools: list[RecordedTool] = []
    """The program made these calls by itself, while those in `tools` are the ones that replies asked for."""

    @property
    def every_tool(self) -> list[RecordedTool]:
        return self.tools + self.direct_tools
