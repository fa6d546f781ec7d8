"""The tools over standard input and output, against a server elsewhere."""

from functools import partial
from typing import Any

from anyio import to_thread
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from spanlane.client.connection import Client
from spanlane.client.errors import ClientError
from spanlane.mcp_server.tools import build


def serve(client: Client) -> None:
    async def get(_: Context, path: str, params: dict[str, Any]) -> Any:
        try:
            return await to_thread.run_sync(partial(client.get, path, **params))
        except ClientError as error:
            raise ToolError(str(error)) from error

    build(get).run()
