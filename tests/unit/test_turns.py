"""Routes that take turns."""

import asyncio

import httpx
from fastapi import APIRouter, FastAPI, HTTPException
from spanlane.api.auth import Caller
from spanlane.api.turns import taking_turns


def test_routers_share_their_turns_and_a_failure_frees_one():
    inside, most = 0, 0

    async def work(n: int):
        nonlocal inside, most
        inside += 1
        most = max(most, inside)
        await asyncio.sleep(0.02)
        inside -= 1
        if n % 2:
            raise HTTPException(422)

    routers = APIRouter(prefix="/a"), APIRouter(prefix="/b")
    for router in routers:
        router.get("/{n}")(work)
    app = FastAPI()
    app.include_router(taking_turns(2, *routers))
    app.dependency_overrides[Caller.__metadata__[0].dependency] = lambda: None

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
            return await asyncio.gather(*(client.get(f"/{name}/{n}") for n in range(4) for name in "ab"))

    assert [reply.status_code for reply in asyncio.run(ask())] == [200, 200, 422, 422] * 2
    assert most == 2
