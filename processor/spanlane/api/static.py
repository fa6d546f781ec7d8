"""The package's web files. They hold no data, so any page may load them without a key."""

import mimetypes
from pathlib import Path

from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from spanlane.api.cors import with_headers

WEB = Path(__file__).parents[1] / "web"
_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "Access-Control-Allow-Origin": "*"}

mimetypes.add_type("text/javascript", ".js")  # Some systems' tables say otherwise, and a browser then refuses a module.


class Static(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=WEB, check_dir=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await super().__call__(scope, receive, with_headers(send, _HEADERS))
