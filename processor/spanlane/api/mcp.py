"""`/mcp`. The MCP package is slow to import, so the first request does that, off the event loop."""

from importlib import import_module

from anyio import to_thread
from starlette.types import Receive, Scope, Send


class Mcp:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        module = await to_thread.run_sync(import_module, "spanlane.mcp_server.http")
        await module.answer(scope, receive, send)
