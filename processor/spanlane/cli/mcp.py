"""`spanlane mcp`."""


def mcp() -> None:
    """Let a coding agent search, read and compare runs: a read-only MCP server on standard input and output."""
    from spanlane.client.connection import Client
    from spanlane.mcp_server.stdio import serve

    serve(Client())
