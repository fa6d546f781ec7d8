"""A finding is about the agent's behaviour, or else it is a note about the data that was sent."""

ABOUT_THE_AGENT = (
    "failure_origin",
    "tool_loop",
    "handoff_loop",
    "swallowed_error",
    "context_growth",
    "cache_break",
    "repeated_error",
    "redundant_call",
    "unrecovered_tool",
    "invalid_arguments",
    "unknown_tool",
    "truncated_reply",
    "filtered_reply",
)
