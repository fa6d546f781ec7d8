"""Go on against the real model where a rerun leaves its recording. The provider's key stays in this process."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from spanlane.analysis.recording import RecordedCall, Recording
from spanlane.client.errors import ClientError
from spanlane.normalize.messages import Json
from spanlane.rerun import live_reply, providers
from spanlane.rerun.matching import Divergence
from spanlane.rerun.providers import ProviderError

Allow = Callable[[list[Json]], str | None]
"""Given a reply's tool calls, this says why the program must not see them, if it must not."""

_JSON = "application/json"
_OWN_TOOLS = (None, "function", "custom")


@dataclass
class LiveReply:
    status: int
    content_type: str
    content: bytes
    response: Json | None = None
    """This is the Responses API's object, for a later request that names it."""


class Fork:
    """Sends the provider each request that the recording can't answer, and each one from a chosen step on."""

    def __init__(
        self,
        recording: Recording,
        from_span: str | None = None,
        tools: str | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self._providers = providers.configured(environ)
        self._chosen = _calls_from(recording, from_span) if from_span is not None else set()
        self._tools = tools
        self._issued: set[str] = set()
        self._lock = threading.Lock()
        self.first_span_id: str | None = None
        self.calls = 0
        self.failures = 0
        self.refusal: str | None = None
        """This is the first reason that the fork gave the program an error of its own."""

    @property
    def addresses(self) -> list[str]:
        return [provider.address for provider in self._providers.values()]

    def takes(self, found: RecordedCall | Divergence) -> bool:
        """A request that still matches, such as a parallel agent's, gets its recorded reply and costs nothing."""
        if isinstance(found, RecordedCall) and found.span_id not in self._chosen:
            return False
        with self._lock:
            self.first_span_id = self.first_span_id or found.span_id
        return True

    def forward(self, api: str, body: Json, headers: Mapping[str, str], allow: Allow) -> LiveReply:
        """A stream is read whole, so that no tool call in it reaches the program unchecked."""
        provider = self._providers.get(providers.KEYS[api])
        if provider is None:
            return self._refuse(f"going live with this request needs {providers.KEYS[api]}")
        if body.get("conversation"):
            return self._refuse("the request would add to a conversation that the provider keeps, perhaps a user's")
        if self._tools != "live" and (others := _other_tools(body)):
            return self._refuse(f"the request offers tools that a rerun can't hold back: {others}. Use --tools live")
        with self._lock:
            self.calls += 1
            request = _as_the_provider_knows_it(api, body, self._issued)
        try:
            status, content = provider.ask(api, request, headers)
        except ProviderError as error:
            return self._refuse(str(error))
        if status >= 400:
            with self._lock:
                self.failures += 1
            return LiveReply(status, _JSON, content)
        streamed = bool(body.get("stream"))
        try:
            said = live_reply.read(api, content, streamed)
        except (ValueError, RecursionError) as error:
            return self._refuse(f"the reply of {provider.address} can't be read: {error}")
        if reason := self._objection(said.tool_calls, allow):
            return self._refuse(reason)
        with self._lock:
            self._issued |= said.issued
        return LiveReply(status, "text/event-stream" if streamed else _JSON, content, said.response)

    def summary(self) -> str:
        if self.calls:
            start = f", from step {self.first_span_id}" if self.first_span_id else ""
            sentences = [f"{self.calls:,} model call{'' if self.calls == 1 else 's'} went live{start}."]
        else:
            sentences = ["No model call went live."]
        if self.failures:
            sentences.append(f"The provider answered {self.failures:,} with an error.")
        if self.refusal:
            sentences.append(f"The fork was stopped: {self.refusal}.")
        return " ".join(sentences)

    def _objection(self, calls: list[Json], allow: Allow) -> str | None:
        if not calls or self._tools == "live":
            return None
        if self._tools is None:
            names = ", ".join(dict.fromkeys(call["name"] for call in calls))
            return f"the live model asked for {names}. Add --tools live to let tools run"
        return allow(calls)

    def _refuse(self, reason: str) -> LiveReply:
        with self._lock:
            self.refusal = self.refusal or reason.rstrip(".")
        error = {"type": "invalid_request_error", "message": f"spanlane rerun: {reason}"}
        return LiveReply(400, _JSON, json.dumps({"type": "error", "error": error}).encode())


def _calls_from(recording: Recording, step: str) -> set[str]:
    """The span ids of this model call, which may be given by a prefix, and of the calls after it."""
    ids = [call.span_id for call in recording.calls]
    places = [place for place, span_id in enumerate(ids) if span_id.startswith(step.strip().lower())]
    if len(places) != 1:
        shown = ", ".join(ids[:10]) + (" and more" if len(ids) > 10 else "")
        fault = "more than one" if places else "none"
        raise ClientError(f"--live-from {step} names {fault} of this run's model calls, which are {shown}.")
    return set(ids[places[0] :])


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _other_tools(body: Json) -> str:
    """The tools that are not the program's own functions. The provider runs most of them before it replies."""
    kinds = [str(tool["type"]) for tool in _objects(body.get("tools")) if tool.get("type") not in _OWN_TOOLS]
    kinds += [key for key in ("mcp_servers", "web_search_options", "prompt") if body.get(key) is not None]
    return ", ".join(dict.fromkeys(kinds))


def _as_the_provider_knows_it(api: str, body: Json, issued: set[str]) -> Json:
    """The request without the item ids and the unsigned reasoning of replayed replies, which a provider refuses."""
    if api == "responses" and isinstance(body.get("input"), list):
        items = []
        for item in _objects(body["input"]):
            if item.get("id") in issued or item.get("type") == "item_reference":
                items.append(item)
            elif item.get("type") != "reasoning":
                items.append({key: value for key, value in item.items() if key != "id"})
        return body | {"input": items}
    if api == "messages":
        return body | {"messages": [_signed(message, issued) for message in _objects(body.get("messages"))]}
    return body


def _signed(message: Json, issued: set[str]) -> Json:
    if not isinstance(message.get("content"), list):
        return message
    blocks = _objects(message["content"])
    return message | {"content": [b for b in blocks if b.get("type") != "thinking" or b.get("signature") in issued]}
