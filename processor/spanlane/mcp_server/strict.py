"""An MCP server that refuses unknown arguments. The library drops them, so a misspelt filter would match every run."""

from difflib import get_close_matches
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool

from spanlane.normalize.values import clip


class StrictServer(MCPServer):
    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = tool.input_schema | {"additionalProperties": False}
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        for tool in await self.list_tools():
            if tool.name == name:
                _check_names(tool, arguments)
        return await super().call_tool(name, arguments, context)


def _check_names(tool: Tool, arguments: dict[str, Any]) -> None:
    known = list(tool.input_schema["properties"])
    for argument in arguments:
        if argument not in known:
            shown = clip(argument, 100)
            [nearest] = get_close_matches(shown.lower(), known, n=1, cutoff=0)
            raise ToolError(
                f"{tool.name} has no argument {shown!r}. The nearest is {nearest!r}. It takes: {', '.join(known)}."
            )
