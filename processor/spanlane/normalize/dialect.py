"""What a dialect declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from spanlane.normalize.model import Facts
from spanlane.normalize.record import Record

Keys = tuple[str, ...]
Hook = Callable[[Record, Facts], None]


@dataclass(frozen=True, slots=True)
class Fields:
    """The attributes that may hold each fact, best first."""

    agent: Keys = ()
    own_name: Keys = ()
    """Names the agent on an agent span and the tool on a tool span, and means nothing elsewhere."""
    within: Keys = ()
    tool: Keys = ()
    call_id: Keys = ()
    arguments: Keys = ()
    result: Keys = ()
    model: Keys = ()
    requested_model: Keys = ()
    provider: Keys = ()
    response_id: Keys = ()
    input_tokens: Keys = ()
    output_tokens: Keys = ()
    cache_read: Keys = ()
    cache_write: Keys = ()
    usage: Keys = ()
    """A JSON object of counts."""
    session: Keys = ()
    user: Keys = ()
    title: Keys = ()
    system: Keys = ()
    input_messages: Keys = ()
    output_messages: Keys = ()
    output_calls: Keys = ()
    input: Keys = ()
    output: Keys = ()
    transfer_from: Keys = ()
    transfer_to: Keys = ()
    error_type: Keys = ()
    error_message: Keys = ()


@dataclass(frozen=True)
class Dialect:
    fields: Fields = field(default_factory=Fields)
    kinds: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each attribute that declares a kind, what its values mean, in lower case."""
    flat_input: Keys = ()
    flat_output: Keys = ()
    """Prefixes of messages that are spread over numbered attributes."""
    markers: Keys = ()
    """If given, the dialect applies only to a span with one of these attributes..."""
    library: str = ""
    """...or from an instrumentation scope whose name contains this."""
    classify: Hook | None = None
    """Runs once the kind and names are read, and may correct them."""
    refine: Hook | None = None
    """Runs last."""
