"""spanlane: the debugger for AI agents."""
