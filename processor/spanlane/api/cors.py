"""Which pages of other origins may read what."""

import re

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

SHARED = re.compile(r"/api/(me|stream|runs(/[^/]+(/(events|agents|stream))?)?)").fullmatch
"""What `--allow-origin` opens: the key's own role and summaries, and no step's whole content."""

PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET",
    "Access-Control-Allow-Headers": "Authorization, Last-Event-ID, Cache-Control",
    "Access-Control-Max-Age": "600",
}


def with_headers(send: Send, headers: dict[str, str]) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(headers)
        await send(message)

    return sending
