"""Let a chat bot pass its admin's commands to the server, which parses them."""

import asyncio

from urllib3.exceptions import HTTPError

from spanlane_sdk import _capture
from spanlane_sdk._keys import checked
from spanlane_sdk._values import label


def debug_command(text: str, session_id: object = None, api_key: str | None = None) -> str:
    """The answer to `status`, `next`, `disable memory` and so on, or why there is none. Check the sender first."""
    link = _capture.rules.link
    if link is None:
        return "spanlane is not set up: call spanlane_sdk.init first."
    body = {"command": text, "app": link.app, "session": None if session_id is None else label(session_id)}
    try:
        reply = link.post("/api/capture/command", body, None if api_key is None else checked(api_key))
    except HTTPError as error:
        return f"spanlane could not be reached ({type(error).__name__})."
    try:
        return str(reply.json()["message" if reply.status == 200 else "detail"])
    except (ValueError, LookupError, TypeError):
        return f"spanlane answered {reply.status}, with no message."


async def debug_command_async(text: str, session_id: object = None, api_key: str | None = None) -> str:
    return await asyncio.to_thread(debug_command, text, session_id, api_key)
