"""Trace AI agents for spanlane, and stream their debug events."""

from spanlane_sdk._cache import SharedCache
from spanlane_sdk._carry import carry, continue_from, headers
from spanlane_sdk._command import debug_command, debug_command_async
from spanlane_sdk._contract import ContractError
from spanlane_sdk._handler import handler
from spanlane_sdk._kinds import agent, llm, run, step, tool
from spanlane_sdk._registry import Instrumented, instrument_handlers
from spanlane_sdk._scope import Scope, current
from spanlane_sdk._setup import flush, init
from spanlane_sdk._skill import prompt_skill, skill
from spanlane_sdk._skill_source import SkillError
from spanlane_sdk._skill_tests import accept_tests
from spanlane_sdk._stated import classification, data_sharing, handoff, routing
from spanlane_sdk._stream import with_debug_events

__all__ = [
    "ContractError",
    "Instrumented",
    "Scope",
    "SharedCache",
    "SkillError",
    "accept_tests",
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
    "prompt_skill",
    "routing",
    "run",
    "skill",
    "step",
    "tool",
    "with_debug_events",
]
