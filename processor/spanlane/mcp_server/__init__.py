"""A read-only MCP server for coding agents. It is a client of the API, so it sees what its caller's key sees."""
