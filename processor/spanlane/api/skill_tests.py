"""Online tests of skills: what admins ask for, and what apps that opted in listen to and answer."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from msgspec import Struct
from pydantic import BaseModel, Field, JsonValue

from spanlane.access import Denied, Guard, Principal
from spanlane.api import sender
from spanlane.api.auth import Admin, Caller
from spanlane.api.event_stream import EventStream
from spanlane.api.replies import reply, returns
from spanlane.api.sender import MAX_SDK_STREAMS, Name, SenderApp
from spanlane.api.skills import find_skill
from spanlane.features.live import sse
from spanlane.features.live.hub import Full, Hub
from spanlane.features.skills import plan
from spanlane.features.skills.availability import Availability, availability, differences
from spanlane.features.skills.declarations import Declarations
from spanlane.features.skills.registry import Registry
from spanlane.features.skills.testers import RENEW_SECONDS, Offer, Stream
from spanlane.features.skills.testing import MAX_CASES, MAX_SECONDS, State, Testing
from spanlane.features.skills.verdict import SkillTest
from spanlane.store.engines.engine import StoreError

_FIRST_POLL, _LONGEST_POLL = 0.02, 0.25
_PROBE_SECONDS = 3
"""How long production has, after a test, to say which dependencies it has."""

Inbox = tuple[str, asyncio.Queue[dict[str, Any]]]


class SkillTestRequest(BaseModel, extra="forbid", allow_inf_nan=False):
    app: Annotated[Name | None, Field(description="Needed when several apps can run the skill.")] = None
    environment: Annotated[Name | None, Field(description="Needed when the app runs it in several.")] = None
    input: dict[str, JsonValue] | None = None
    suite: bool = False
    timeout: Annotated[float, Field(gt=0, le=MAX_SECONDS, description="Seconds, for all the tests together.")] = 30


class DeclaredSkills(BaseModel):
    environment: Name
    skills: Annotated[list[Name], Field(max_length=10_000)]


class TesterOffer(DeclaredSkills):
    id: Name
    prompts: bool


class TesterResult(BaseModel, allow_inf_nan=False):
    id: Name
    outcome: Literal["running", "ok", "invalid_input", "invalid_output", "error", "load_failed", "busy"]
    output: JsonValue = None
    error: Annotated[str, Field(max_length=4000)] | None = None
    duration_ms: Annotated[float, Field(ge=0)] | None = None


class TesterResults(BaseModel):
    results: Annotated[list[TesterResult], Field(min_length=1, max_length=MAX_CASES)]
    available: list[bool | None] = []


class SkillTester(Struct):
    app: str
    environment: str
    connected: int


class SkillTesters(Struct):
    testers: list[SkillTester]


class SkillTests(Struct):
    tests: list[SkillTest]


class SkillTestReport(SkillTests):
    dependencies: list[Availability]
    warnings: list[str]


def sdk_router(testing: Testing, declarations: Declarations, hub: Hub, guard: Guard) -> APIRouter:
    routes = APIRouter(prefix=sender.PREFIX, tags=["Skills"])
    testers = testing.testers

    async def subscription(app: SenderApp) -> AsyncIterator[Inbox]:
        if len(testers.streams) >= MAX_SDK_STREAMS:
            raise Full(f"This process has {MAX_SDK_STREAMS} testers connected, which is its limit")
        jobs: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        tester = testers.open(Stream(app, lambda job: loop.call_soon_threadsafe(jobs.put_nowait, job)))
        try:
            yield tester, jobs
        finally:
            with suppress(StoreError):  # Its offer lapses by itself.
                await asyncio.to_thread(testers.close, tester)

    async def messages(tester: str, jobs: asyncio.Queue[dict[str, Any]]) -> AsyncGenerator[bytes]:
        while True:
            yield sse.message({"tester": tester}) + b"\n"
            renew_at = time.monotonic() + RENEW_SECONDS
            with suppress(TimeoutError):
                while True:
                    yield sse.message(await asyncio.wait_for(jobs.get(), renew_at - time.monotonic())) + b"\n"

    @routes.get("/skill-tests", response_class=Response, responses={200: {"content": {EventStream.media_type: {}}}})
    async def follow_tests(caller: Caller, inbox: Annotated[Inbox, Depends(subscription)]) -> Response:
        """Tests to run, and every 8 seconds the id with which to renew the offer."""
        return EventStream(messages(*inbox), partial(guard.still_holds, caller), hub.closing)

    @routes.post("/skill-testers", status_code=204)
    def offer_tests(app: SenderApp, caller: Caller, body: TesterOffer) -> None:
        """Say which skills the process behind a stream can run."""
        testers.hear(Offer(app=app, tenant=caller.tenant(), **body.model_dump()))
        declarations.hear(app, body.environment, body.skills)

    @routes.post("/skill-declarations", status_code=204)
    def declare_skills(app: SenderApp, body: DeclaredSkills) -> None:
        """Say which versions a process refers to. It counts for 40 seconds, so repeat it every 15."""
        declarations.hear(app, body.environment, body.skills)

    @routes.post("/skill-tests", status_code=204)
    def answer_tests(app: SenderApp, body: TesterResults) -> None:
        """Say that tests were taken, or how they ended."""
        results = {each.id: each.model_dump(exclude={"id"}) for each in body.results}
        if not testing.answer(app, results, body.available):
            raise HTTPException(404, "This app has no such test")

    return routes


def router(registry: Registry, testing: Testing, hub: Hub) -> APIRouter:
    routes = APIRouter(prefix="/api/skills/{ref}", tags=["Skills"])

    def offers(caller: Principal) -> list[Offer]:
        return [offer for offer in testing.testers.offers() if caller.covers(frozenset([offer.app]))]

    def begin(caller: Principal, ref: str, body: SkillTestRequest) -> tuple[list[str], list[str], list[str]]:
        """Return the ids of the tests, those of the probes of production, and warnings."""
        if body.app and not caller.covers(frozenset([body.app])):
            raise Denied(403, "This key does not cover that app")
        if body.suite == (body.input is not None):
            raise HTTPException(422, "Give either `input`, or `suite`: true")
        skill = find_skill(registry, ref)
        connected = offers(caller)
        try:
            offer = plan.choose_tester(skill, connected, body.app, body.environment)
            cases, warnings = plan.choose_cases(skill, body.input, offer)
        except plan.NoTester as error:
            raise HTTPException(409, str(error)) from None
        except plan.BadTest as error:
            raise HTTPException(422, str(error)) from None
        probes = testing.probe(skill, plan.production_testers(skill, connected, offer))
        return testing.ask(skill, cases, offer, body.timeout), probes, warnings

    async def wait_for(state: State, ids: list[str], seconds: float) -> None:
        deadline, pause = time.monotonic() + seconds, _FIRST_POLL
        while time.monotonic() < deadline and await asyncio.to_thread(testing.short_of, state, ids) > 0:
            if hub.closing.is_set():
                raise HTTPException(503, "The server is stopping. The app may still run the test.")
            await asyncio.sleep(pause := min(1.5 * pause, _LONGEST_POLL))

    @routes.get("/testers", responses=returns(SkillTesters))
    def list_testers(caller: Admin, ref: str) -> Response:
        """The connected apps that can run this version."""
        skill = find_skill(registry, ref)
        counts = Counter((offer.app, offer.environment) for offer in offers(caller) if offer.runs(skill))
        return reply(SkillTesters([SkillTester(*place, count) for place, count in sorted(counts.items())]))

    @routes.post("/tests", responses=returns(SkillTestReport))
    async def run_tests(caller: Admin, ref: str, body: SkillTestRequest) -> Response:
        """Run an input, or the examples and boundary cases, in a connected app. 409 if there is none."""
        ids, probes, warnings = await asyncio.to_thread(begin, caller, ref, body)
        await wait_for(State.ANSWERED, ids, body.timeout)
        entries = await asyncio.to_thread(testing.finish, ids)
        dependencies, missing = availability(entries)
        if probes:
            await wait_for(State.TAKEN, probes, _PROBE_SECONDS)
            for probe in await asyncio.to_thread(testing.entries, probes):
                warnings += differences(dependencies, probe)
        return reply(SkillTestReport([entry.test for entry in entries], dependencies, warnings + missing))

    @routes.get("/tests", responses=returns(SkillTests))
    def list_tests(caller: Admin, ref: str, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
        """Newest first."""
        return reply(SkillTests(testing.history(find_skill(registry, ref).ref, caller.apps, limit)))

    return routes
