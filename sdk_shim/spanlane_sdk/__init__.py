"""Trace AI agents for spanlane, and stream their debug events."""

from spanlane_sdk._cache import SharedCache
from spanlane_sdk._carry import carry, continue_from, headers
from spanlane_sdk._kinds import agent, llm, run, step, tool
from spanlane_sdk._scope import Scope, current
from spanlane_sdk._setup import flush, init
from spanlane_sdk._stated import classification, data_sharing, handoff, routing
from spanlane_sdk._stream import with_debug_events

__all__ = [
    "Scope",
    "SharedCache",
    "agent",
    "carry",
    "classification",
    "continue_from",
    "current",
    "data_sharing",
    "flush",
    "handoff",
    "headers",
    "init",
    "llm",
    "routing",
    "run",
    "step",
    "tool",
    "with_debug_events",
]
