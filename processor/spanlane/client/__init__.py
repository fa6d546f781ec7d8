"""The client of the HTTP API, which the command line and the MCP server share."""
