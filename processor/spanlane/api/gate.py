"""What every HTTP request passes first: who is asking, and the limit on its body."""

from urllib.parse import parse_qs, quote

from fastapi import HTTPException, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanlane.access import Denied, Guard, Principal, bearer
from spanlane.access.guard import COOKIE, from_another_origin
from spanlane.access.sign_outs import SESSION_SECONDS
from spanlane.api import cors, pages, sender
from spanlane.ingest import http as otlp
from spanlane.ingest.receiver import Ingest
from spanlane.otlp.request import Signal

_SDK = f"{sender.PREFIX}/"
_OPEN = ("/healthz", "/readyz")
_SIGNALS: dict[str, Signal] = {"/v1/traces": "traces", "/v1/logs": "logs"}
_MAX_BODY, _MAX_FORM = 2 << 20, 4096


class Gate:
    def __init__(self, app: ASGIApp, ingest: Ingest, guard: Guard, origins: tuple[str, ...]) -> None:
        self._app, self._ingest, self._guard, self._origins = app, ingest, guard, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        if path in _OPEN or path.startswith("/static/"):
            return await self._app(scope, receive, send)
        headers, invited = request.headers, False
        if self._origins and request.method in ("GET", "OPTIONS") and cors.SHARED(path):
            origin = headers.get("origin", "")
            invited = origin in self._origins
            send = cors.with_headers(
                send, {"Vary": "Origin"} | ({"Access-Control-Allow-Origin": origin} if invited else {})
            )
            if invited and request.method == "OPTIONS":
                return await Response(status_code=204, headers=cors.PREFLIGHT)(scope, receive, send)
        try:
            if self._guard.keys_on and _is_page(request) and request.method == "POST":
                answer: ASGIApp = await self._sign_in(request)
            else:
                caller = await self._guard.by_request(headers, bearer(headers.get("authorization")), invited=invited)
                if path in _SIGNALS:
                    # Straight in: for a request of a few spans, the router would cost more than they do.
                    answer = await otlp.export(self._ingest, request, _SIGNALS[path], caller.tenant())
                else:
                    if path.startswith(_SDK):
                        caller.tenant()  # Refuses a key that can't send.
                    elif not path.startswith("/v1/"):
                        caller.need("viewer")
                    scope["caller"], answer, receive = caller, self._app, _limited(receive)
        except Denied as denied:
            answer = refusal(request, denied)
        return await answer(scope, receive, send)

    async def _sign_in(self, request: Request) -> Response:
        if from_another_origin(request.headers):
            raise Denied(403, "Sign in from spanlane's own page")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_FORM:
                raise Denied(413, "That is too long for a key")
        try:
            caller = await self._guard.by_key(parse_qs(body.decode("latin-1")).get("spanlane_key", [""])[0].strip())
            caller.need("viewer")
        except Denied as denied:
            return pages.sign_in(f"{denied}.")
        # Relative, so that it holds under a proxy's sub-path and can't name another host.
        here, query = quote(request.scope["path"].rpartition("/")[2]), request.url.query
        response = Response(status_code=303, headers={"Location": f"./{here}{'?' * bool(query)}{query}"})
        remember(response, request, self._guard, caller)
        return response


def remember(response: Response, request: Request, guard: Guard, caller: Principal) -> None:
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, guard.session(caller), SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")


def _is_page(request: Request) -> bool:
    """A browser is navigating, or sending the sign-in form."""
    headers = request.headers
    is_form = headers.get("content-type") == "application/x-www-form-urlencoded" and "authorization" not in headers
    return (request.method == "GET" or is_form) and "text/html" in headers.get("accept", "")


def refusal(request: Request, denied: Denied) -> Response:
    path = request.scope["path"]
    if path.startswith("/v1/") and not path.startswith(_SDK):
        response = otlp.refusal(request.headers, denied.status, str(denied))
    elif _is_page(request):
        response = pages.sign_in() if denied.status == 401 else pages.notice("Not allowed", str(denied), denied.status)
    else:
        response = JSONResponse({"detail": str(denied)}, denied.status)
    if denied.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _limited(receive: Receive) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > _MAX_BODY:
            raise HTTPException(413, f"The body of an API request may be {_MAX_BODY >> 20} MiB")
        return message

    return limited
