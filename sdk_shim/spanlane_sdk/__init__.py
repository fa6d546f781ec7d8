"""Trace AI agents for spanlane, and stream their debug events."""

from spanlane_sdk._cache import SharedCache
from spanlane_sdk._carry import carry, continue_from, headers
from spanlane_sdk._command import debug_command, debug_command_async
from spanlane_sdk._handler import handler
from spanlane_sdk._kinds import agent, llm, run, step, tool
from spanlane_sdk._registry import Instrumented, instrument_handlers
from spanlane_sdk._scope import Scope, current
from spanlane_sdk._setup import flush, init
from spanlane_sdk._stated import classification, data_sharing, handoff, routing
from spanlane_sdk._stream import with_debug_events

__all__ = [
    "Instrumented",
    "Scope",
    "SharedCache",
    "agent",
    "carry",
    "classification",
    "continue_from",
    "current",
    "data_sharing",
    "debug_command",
    "debug_command_async",
    "flush",
    "handler",
    "handoff",
    "headers",
    "init",
    "instrument_handlers",
    "llm",
    "routing",
    "run",
    "step",
    "tool",
    "with_debug_events",
]
