"""Capture on demand: what SDKs listen to and report, and what admins command."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response
from msgspec import Struct
from pydantic import AfterValidator, BaseModel, Field

from spanlane.access import Denied, Guard, Principal
from spanlane.api import sender
from spanlane.api.auth import Admin, Caller
from spanlane.api.event_stream import EventStream
from spanlane.api.replies import reply, returns
from spanlane.api.sender import MAX_SDK_STREAMS, Name, SenderApp
from spanlane.features.handlers import capture, commands
from spanlane.features.handlers.capture import CaptureState
from spanlane.features.handlers.limits import Limits
from spanlane.features.handlers.model import KnownHandler, served
from spanlane.features.handlers.rules import MAX_HANDLERS, HandlerRules
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.features.live import sse
from spanlane.features.live.hub import Full, Hub
from spanlane.normalize.model import NAME_LIMIT
from spanlane.scrub import scrub_text

_REPEAT_SECONDS = 8


class HandlerReport(BaseModel):
    id: Annotated[str, Field(min_length=1, max_length=NAME_LIMIT), AfterValidator(scrub_text)]
    plugin: Name | None = None
    method: Name | None = None
    category: Name | None = None
    priority: Annotated[int, Field(ge=-(1 << 63), lt=1 << 63)] | None = None
    hook: Name | None = None


class HandlerReports(BaseModel):
    handlers: Annotated[list[HandlerReport], Field(max_length=MAX_HANDLERS)]


class DebugCommand(BaseModel, extra="forbid"):
    command: Annotated[str, Field(max_length=1000, description=commands.USAGE), AfterValidator(scrub_text)]
    app: Annotated[Name | None, Field(description="Needed when more than one app is known.")] = None
    session: Annotated[str, Field(max_length=NAME_LIMIT)] | None = None


class CommandResult(Struct):
    message: str
    state: CaptureState


def sdk_router(handler_rules: HandlerRules, limits: Limits, hub: Hub, guard: Guard) -> APIRouter:
    routes = APIRouter(prefix=sender.PREFIX, tags=["Capture"])
    sdk_limits = {name: getattr(limits, name) for name in ("steps", "field_chars", "run_bytes")}

    async def subscription(app: SenderApp) -> AsyncIterator[asyncio.Event]:
        if handler_rules.watchers >= MAX_SDK_STREAMS:
            raise Full(f"This process has {MAX_SDK_STREAMS} SDKs connected, which is its limit")
        changed = asyncio.Event()
        with handler_rules.watch(app, partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)):
            await asyncio.to_thread(handler_rules.refresh)
            yield changed

    async def states(app: str, changed: asyncio.Event) -> AsyncGenerator[bytes]:
        while True:
            changed.clear()
            rules = served(handler_rules.items(app), time.time(), split=True)
            yield sse.message({"rules": rules, "limits": sdk_limits}) + b"\n"
            expiries = (rule.seconds_left for rule in rules if rule.seconds_left is not None)
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), max(0.01, min([_REPEAT_SECONDS, *expiries])))

    @routes.get("/capture", response_class=Response, responses={200: {"content": {EventStream.media_type: {}}}})
    async def follow_rules(
        app: SenderApp, caller: Caller, changed: Annotated[asyncio.Event, Depends(subscription)]
    ) -> Response:
        """The app's rules and limits, whole: at once, on every change, and at least every 10 seconds."""
        return EventStream(states(app, changed), partial(guard.still_holds, caller), hub.closing)

    @routes.post("/handlers", status_code=204)
    def report_handlers(app: SenderApp, body: HandlerReports) -> None:
        """Make handlers known, so that an admin can find and skip them."""
        handler_rules.announce(app, [KnownHandler(**each.model_dump()) for each in body.handlers])

    @routes.post("/capture/{rule_id}/used", status_code=204)
    def rule_used(app: SenderApp, rule_id: str) -> None:
        """End a `next` rule that a message has taken. Saying so twice is harmless."""
        handler_rules.used(app, rule_id)

    return routes


def router(handler_rules: HandlerRules, snapshots: Snapshots) -> APIRouter:
    routes = APIRouter(prefix="/api/capture", tags=["Capture"])

    def apps_of(caller: Principal, app: str | None) -> list[str]:
        if app and not caller.covers(frozenset([app])):
            raise Denied(403, "This key does not cover that app")
        handler_rules.refresh()
        return [app] if app else sorted(name for name in handler_rules.apps() if caller.covers(frozenset([name])))

    def state(caller: Principal, app: str | None) -> CaptureState:
        apps = [capture.of_app(handler_rules, snapshots.limits, name) for name in apps_of(caller, app)]
        return CaptureState(apps, snapshots.captures(frozenset([app]) if app else caller.apps))

    @routes.get("", responses=returns(CaptureState))
    def capture_state(caller: Admin, app: str | None = None) -> Response:
        """Each app's rules, skips and handlers, and the newest captures."""
        return reply(state(caller, app))

    @routes.post("/command", responses=returns(CommandResult))
    def run_command(caller: Admin, body: DebugCommand) -> Response:
        """Start or end a capture, or skip a handler."""
        try:
            command = commands.parse(body.command, body.session or None)
            if body.session and scrub_text(body.session) != body.session:
                raise commands.BadCommand("The session looks like a credential, so it can't be stored.")
            apps = apps_of(caller, body.app) or sorted(caller.apps or ())
            message = capture.run_command(handler_rules, snapshots, command, apps)
        except commands.BadCommand as error:
            raise HTTPException(422, str(error)) from None
        return reply(CommandResult(message, state(caller, body.app)))

    return routes
