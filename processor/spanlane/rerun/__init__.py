"""Run a program again against the replies that a run recorded. This is only a client of the server."""
