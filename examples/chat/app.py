"""The chat's routes. `with_debug_events` is all that the sidebar needs of them."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

import spanlane_sdk as spanlane
from fastapi import Body, FastAPI, HTTPException
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import Response, StreamingResponse
from fastapi.staticfiles import StaticFiles

from examples.chat.agents import reply
from examples.chat.history import History
from examples.chat.replies import Reply


def create_app(history: History) -> FastAPI:
    # FastAPI traces each request by default, and each would be a run.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False})
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    in_progress: dict[str, Reply] = {}

    @app.get("/conversations")
    async def conversations() -> list[dict[str, str]]:
        return history.conversations()

    @app.get("/conversations/{conversation}")
    async def messages(conversation: str) -> list[dict[str, Any]]:
        return history.messages(conversation)

    @app.get("/conversations/{conversation}/reply")
    async def follow(conversation: str) -> Response:
        if conversation not in in_progress:
            return Response(status_code=204)
        return StreamingResponse(in_progress[conversation].read(), media_type="text/event-stream")

    @app.post("/conversations/{conversation}")
    async def ask(
        conversation: str, question: Annotated[str, Body(embed=True, min_length=1, max_length=2000)]
    ) -> Response:
        if conversation in in_progress:
            raise HTTPException(409, "This conversation is still waiting for a reply")
        history.add(conversation, "user", question, {})

        async def events() -> AsyncIterator[dict[str, Any]]:
            answer = ""
            async for event in spanlane.with_debug_events(reply(conversation, question)):
                if event["type"] == "content":
                    answer += event["text"]
                elif event["type"] == "done":
                    history.add(conversation, "assistant", answer, event["metadata"])
                yield event

        in_progress[conversation] = Reply(events())
        in_progress[conversation].task.add_done_callback(lambda _: in_progress.pop(conversation))
        return await follow(conversation)

    # The files that a spanlane server has at /static/, so that the example also works without one.
    app.mount("/static", StaticFiles(packages=[("spanlane", "web")]))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
