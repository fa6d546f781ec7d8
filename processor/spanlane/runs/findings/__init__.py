"""Rules that tell the user what went wrong: `faults` is about the agents, and `data_quality` about the trace."""
