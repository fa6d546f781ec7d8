"""A model on loopback that answers a program with the replies of a recorded run."""

import threading
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, Protocol, Self

import msgspec

from spanlane.analysis.recording import RecordedCall, Recording
from spanlane.client.errors import ClientError
from spanlane.normalize.messages import Json
from spanlane.rerun.apis import chat, messages, responses
from spanlane.rerun.apis.reply import reply_of
from spanlane.rerun.apis.stored_responses import StoredResponses
from spanlane.rerun.loopback import HOST, LoopbackServer, Refusal, Request, Response
from spanlane.rerun.matching import Divergence, Matcher, Outcome

_APIS: dict[str, tuple[str, ModuleType]] = {
    "/chat/completions": ("chat", chat),
    "/responses": ("responses", responses),
    "/messages": ("messages", messages),
}
_TOOL_PATH = "/spanlane/tool"
_JSON = "application/json"
_MAX_REFUSALS = 20


class ToolGuard(Protocol):
    refusal: Divergence | None

    def check(self, calls: list[Json], /) -> str | None:
        """Why a reply with these tool calls must not be served, if it must not."""

    def answer(self, body: Json, /) -> Json:
        """Answer the hook in the program, which asks for a tool's result."""


class LiveReply(Protocol):
    @property
    def status(self) -> int: ...
    @property
    def content_type(self) -> str: ...
    @property
    def content(self) -> bytes: ...
    @property
    def response(self) -> Json | None: ...


class LiveModel(Protocol):
    def takes(self, found: RecordedCall | Divergence, /) -> bool: ...

    def forward(
        self, api: str, body: Json, headers: Mapping[str, str], allow: Callable[[list[Json]], str | None], /
    ) -> LiveReply: ...


class StandIn:
    """It listens from the moment that it is made, and answers inside its `with` block."""

    def __init__(self, port: int = 0) -> None:
        try:
            self._server = LoopbackServer(port, self._respond)
        except (OSError, OverflowError) as error:
            raise ClientError(f"The stand-in model cannot listen on port {port}: {error}") from None
        self.host, self.port = HOST, self._server.server_address[1]
        self.key = self._server.key
        # The key is in the address too, because many apps take their API key from a place of their own.
        self.url = f"http://{self.host}:{self.port}/{self.key}"
        self.tools: ToolGuard | None = None
        self.live: LiveModel | None = None
        self._lock = threading.Lock()
        self.clear()

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="stand-in model", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def environment(self) -> dict[str, str]:
        """The variables that point the providers' clients here. LangChain prefers names of its own."""
        return {
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{self.url}/v1"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), self.url),
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), self.key),
        }

    def clear(self) -> None:
        """Forget the recording and what was asked of it. Requests are refused until the next `use`."""
        self.matcher: Matcher | None = None
        self.requests = 0
        """How many times a model was asked."""
        self.refused: list[str] = []
        """Why requests were turned away without being compared, each reason once."""
        self._stored = StoredResponses()

    def use(self, recording: Recording) -> Matcher:
        self.clear()
        self.matcher = Matcher(recording)
        return self.matcher

    def outcome(self) -> Outcome:
        return self._heard().finish()

    def _heard(self) -> Matcher:
        """The matcher, once it knows of any tool that was stopped inside the program."""
        matcher = self._matcher()
        if self.tools and self.tools.refusal:
            matcher.stop(self.tools.refusal)
        return matcher

    def _matcher(self) -> Matcher:
        if self.matcher is None:
            raise Refusal(400, "The stand-in model has no recording to serve.")
        return self.matcher

    def _respond(self, request: Request) -> Response:
        name, api = _APIS.get(request.path.removeprefix("/v1"), ("", chat))
        try:
            content = request.read()
            if request.method != "POST" or not (name or request.path == _TOOL_PATH):
                raise Refusal(
                    404,
                    f"The stand-in model cannot answer {request.method} {request.path[:100]}. "
                    "It serves only OpenAI's chat completions and responses, and Anthropic's messages.",
                )
            body = _decode(content)
            if name:
                return self._answer(name, api, body, request.headers)
            if self.tools is None:
                raise Refusal(404, "This rerun does not use recorded tools.")
            return _json(200, self.tools.answer(body))
        except RecursionError:
            return self._refuse(api, Refusal(400, "The request's JSON is nested too deeply."))
        except Refusal as refusal:
            return self._refuse(api, refusal)

    def _refuse(self, api: ModuleType, refusal: Refusal) -> Response:
        with self._lock:
            if str(refusal) not in self.refused and len(self.refused) < _MAX_REFUSALS:
                self.refused.append(str(refusal))
        return _json(refusal.status, api.error(refusal.status, str(refusal)))

    def _answer(self, name: str, api: ModuleType, body: Json, headers: Mapping[str, str]) -> Response:
        matcher, stored = self._heard(), self._stored
        with self._lock:
            self.requests += 1
        expanded = stored.expand(body) if api is responses else body
        found = matcher.match(expanded, as_sent=body if body.get("previous_response_id") else None)
        if self.live and self.live.takes(found):
            live = self.live.forward(name, expanded, headers, self._objection_to)
            if live.response:
                stored.remember(body, live.response)
            return Response(live.status, live.content_type, live.content)
        if isinstance(found, Divergence):
            return _diverged(api, found)
        if found.failure:
            status = found.failure.status
            return _json(status, api.error(status, found.failure.message))
        reply = reply_of(found, body, forking=self.live is not None)
        if reason := self._objection_to(reply.tool_calls):
            return _diverged(api, matcher.stop(Divergence(found.span_id, found.agent, reason)))
        whole = api.whole(reply, body)
        if api is responses:
            stored.remember(body, whole)
        if body.get("stream"):
            return Response(200, "text/event-stream; charset=utf-8", api.stream(whole, body).encode())
        return _json(200, whole)

    def _objection_to(self, calls: list[Json]) -> str | None:
        return self.tools.check(calls) if self.tools and calls else None


def _decode(content: bytes) -> Json:
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(400, f"The request is not a JSON object: {error}") from None


def _json(status: int, value: Json) -> Response:
    return Response(status, _JSON, msgspec.json.encode(value))


def _diverged(api: ModuleType, divergence: Divergence) -> Response:
    place = f" at step {divergence.span_id}" if divergence.span_id else ""
    return _json(400, api.error(400, f"spanlane stopped the rerun{place}: {divergence.reason}"))
