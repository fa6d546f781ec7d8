"""The tools over streamable HTTP, for a request that has passed the gate."""

from typing import Any, cast

import httpx
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from spanlane.mcp_server.tools import build


async def _get(context: Context, path: str, params: dict[str, Any]) -> Any:
    outer = cast(Request, context.request_context.request).scope

    async def as_caller(scope: Scope, receive: Receive, send: Send) -> None:
        await outer["app"]({**scope, "caller": outer["caller"]}, receive, send)

    async with httpx.AsyncClient(transport=httpx.ASGITransport(as_caller), base_url="http://localhost") as api:
        response = await api.get(path, params=params)
    if not response.is_success:
        raise ToolError(response.json()["detail"])
    return response.json()


_SERVER = build(_get)
_GATED = TransportSecuritySettings(enable_dns_rebinding_protection=False)
"""The gate has checked the host and the origin, by the same rules as for the API."""


async def answer(scope: Scope, receive: Receive, send: Send) -> None:
    """Nothing outlives a request, so any process can answer the next, and a revoked key stops at once."""
    _SERVER.streamable_http_app(json_response=True, stateless_http=True, transport_security=_GATED)
    manager = _SERVER.session_manager
    async with manager.run():
        await manager.handle_request(scope, receive, send)
