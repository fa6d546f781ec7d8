"""Online tests of skills: what admins ask for, and what apps that opted in listen to and answer."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from msgspec import Struct
from pydantic import BaseModel, Field, JsonValue

from spanlane.access import Denied, Guard, Principal
from spanlane.api import sender
from spanlane.api.auth import Admin, Caller
from spanlane.api.event_stream import EventStream
from spanlane.api.handler_capture import MAX_SDK_STREAMS, Name
from spanlane.api.replies import reply, returns
from spanlane.api.sender import SenderApp
from spanlane.api.skills import find_skill
from spanlane.features.live import sse
from spanlane.features.live.hub import Full, Hub
from spanlane.features.skills.boundaries import Case, suite
from spanlane.features.skills.model import Skill
from spanlane.features.skills.registry import Registry
from spanlane.features.skills.testers import RENEW_SECONDS, Offer, Stream
from spanlane.features.skills.testing import MAX_CASES, MAX_SECONDS, Entry, Testing
from spanlane.features.skills.verdict import SkillTest, scrubbed
from spanlane.store.engines.engine import StoreError

_PRODUCTION = ("production", "prod")
_FIRST_POLL, _LONGEST_POLL = 0.02, 0.25

Inbox = tuple[str, asyncio.Queue[dict[str, Any]]]


class SkillTestRequest(BaseModel, extra="forbid", allow_inf_nan=False):
    app: Annotated[Name | None, Field(description="Needed when several apps can run the skill.")] = None
    environment: Annotated[Name | None, Field(description="Needed when the app runs it in several.")] = None
    input: dict[str, JsonValue] | None = None
    suite: bool = False
    timeout: Annotated[float, Field(gt=0, le=MAX_SECONDS, description="Seconds, for all the tests together.")] = 30


class TesterOffer(BaseModel):
    id: Name
    environment: Name
    skills: Annotated[list[Name], Field(max_length=10_000)]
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


class Availability(Struct):
    kind: str
    name: str
    available: bool | None


class SkillTests(Struct):
    tests: list[SkillTest]


class SkillTestReport(SkillTests):
    dependencies: list[Availability]
    warnings: list[str]


def sdk_router(testing: Testing, hub: Hub, guard: Guard) -> APIRouter:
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

    def begin(caller: Principal, ref: str, body: SkillTestRequest) -> tuple[list[str], list[str]]:
        if body.app and not caller.covers(frozenset([body.app])):
            raise Denied(403, "This key does not cover that app")
        if body.suite == (body.input is not None):
            raise HTTPException(422, "Give either `input`, or `suite`: true")
        skill = find_skill(registry, ref)
        offer = _chosen(skill, offers(caller), body)
        cases = suite(skill) if body.input is None else [Case("input", body.input, None)]
        if not isinstance(scrubbed(body.input or {}), dict):
            raise HTTPException(422, "input: it holds what looks like a credential. Let the app supply that")
        warnings = []
        if len(cases) > MAX_CASES:
            warnings.append(f"The suite has {len(cases)} cases, and only the first {MAX_CASES} were run.")
        if any(scrubbed(case.input) != case.input for case in cases[:MAX_CASES]):
            warnings.append("An input held what looks like a credential, which was replaced before it was sent.")
        if offer.environment.lower() not in _PRODUCTION:
            where = f"the environment {offer.environment}" if offer.environment else "an environment with no name"
            warnings.append(f"This ran in {where}, not in production, where dependencies may differ.")
        return testing.ask(skill, cases[:MAX_CASES], offer, body.timeout), warnings

    @routes.get("/testers", responses=returns(SkillTesters))
    def list_testers(caller: Admin, ref: str) -> Response:
        """The connected apps that can run this version."""
        skill = find_skill(registry, ref)
        counts = Counter((offer.app, offer.environment) for offer in offers(caller) if offer.runs(skill))
        return reply(SkillTesters([SkillTester(*place, count) for place, count in sorted(counts.items())]))

    @routes.post("/tests", responses=returns(SkillTestReport))
    async def run_tests(caller: Admin, ref: str, body: SkillTestRequest) -> Response:
        """Run an input, or the examples and boundary cases, in a connected app. 409 if there is none."""
        ids, warnings = await asyncio.to_thread(begin, caller, ref, body)
        deadline, pause = time.monotonic() + body.timeout, _FIRST_POLL
        while time.monotonic() < deadline and await asyncio.to_thread(testing.unanswered, ids) > 0:
            if hub.closing.is_set():
                raise HTTPException(503, "The server is stopping. The app may still run the test.")
            await asyncio.sleep(pause := min(1.5 * pause, _LONGEST_POLL))
        return reply(_report(await asyncio.to_thread(testing.finish, ids), warnings))

    @routes.get("/tests", responses=returns(SkillTests))
    def list_tests(caller: Admin, ref: str, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
        """Newest first."""
        return reply(SkillTests(testing.history(find_skill(registry, ref).ref, caller.apps, limit)))

    return routes


def _chosen(skill: Skill, offers: list[Offer], body: SkillTestRequest) -> Offer:
    """A test has real effects, so where it runs is never guessed."""
    there = [
        each for each in offers if body.app in (None, "", each.app) and body.environment in (None, each.environment)
    ]
    able = [each for each in there if each.runs(skill)]
    if not there:
        who = f"No process of {body.app}" if body.app else "No app"
        where = f" in the environment {body.environment}" if body.environment else ""
        raise HTTPException(409, f"{who} is connected for tests{where}. Call spanlane_sdk.accept_tests() in it.")
    if not able:
        fix = (
            "Pass model= to accept_tests()" if skill.kind == "prompt" else "Decorate a function with spanlane_sdk.skill"
        )
        apps = ", ".join(sorted({each.app for each in there}))
        raise HTTPException(409, f"No connected app can run {skill.ref}. {fix} in one of: {apps}")
    for field in ("app", "environment"):
        if len(names := sorted({getattr(each, field) for each in able})) > 1:
            raise HTTPException(
                422, f"{field}: several can run {skill.ref}. Name one of: {', '.join(map(repr, names))}"
            )
    return able[0]


def _report(entries: list[Entry], warnings: list[str]) -> SkillTestReport:
    found = [
        Availability(need.kind, need.name, available)
        for entry in entries
        for need, available in zip_longest(entry.needs, entry.available)
    ]
    for state, text in ((False, "Not available where the test ran: {}."), (None, "The app did not say if it has: {}.")):
        if names := [f"the {each.kind} {each.name}" for each in found if each.available is state]:
            warnings.append(text.format(", ".join(names)))
    return SkillTestReport([entry.test for entry in entries], found, warnings)
