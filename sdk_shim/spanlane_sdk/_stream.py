"""Merge debug events into the stream that an app already sends.

The app's stream runs from start to end in one task or thread of its own, so that events can pass while it is idle.
It advances only when the reader asks for more, as it would unwrapped.
"""

import asyncio
import contextvars
import queue
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from contextlib import suppress
from typing import Any, TypeVar, overload

from opentelemetry import context

from spanlane_sdk._merge import Merger, Message

T = TypeVar("T")

_pumps: set[asyncio.Task[None]] = set()
"""The loop holds tasks weakly, and one may still be cleaning up after its reader has gone."""


@overload
def with_debug_events(
    stream: AsyncIterable[T], *, sse: bool = False, done_wait: float = 5.0
) -> AsyncGenerator[T, None]: ...
@overload
def with_debug_events(
    stream: Iterable[T], *, sse: bool = False, done_wait: float = 5.0
) -> Generator[T, None, None]: ...
def with_debug_events(stream: Any, *, sse: bool = False, done_wait: float = 5.0) -> Any:
    """The stream's own events, and among them the debug events of all that it runs.

    Items are dicts or, with `sse`, the text of server-sent events. A `done` that is yielded inside a scope waits up to
    `done_wait` seconds for the scope to end, and gains `metadata.debug_events` and `metadata.run_id`.
    """
    merge = _merge_async if isinstance(stream, AsyncIterable) else _merge
    return merge(stream, sse, done_wait)


def _merge(stream: Iterable[Any], sse: bool, done_wait: float) -> Generator[Any, None, None]:
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    demand = threading.Semaphore(0)
    merger = Merger(inbox.put, sse, done_wait)

    def pump() -> None:
        context.attach(merger.context)
        try:
            items = iter(stream)
            try:
                for item in items:
                    inbox.put(("item", item))
                    demand.acquire()
                    if merger.closed:
                        break
            finally:
                if hasattr(items, "close"):
                    items.close()
        except BaseException as error:
            inbox.put(("end", error))
        else:
            inbox.put(("end", None))

    thread = threading.Thread(target=contextvars.copy_context().run, args=(pump,), name="spanlane-stream", daemon=True)
    thread.start()
    kind, value = "", None
    try:
        while kind != "end":
            try:
                kind, value = inbox.get(timeout=merger.patience())
            except queue.Empty:
                kind, value = "late", None
            yield from merger.take(kind, value, lambda: not inbox.empty())
            if kind == "item":
                demand.release()
        if value is not None:
            raise value
    finally:
        merger.closed = True
        demand.release()
        # A stream that is busy can't be interrupted, and is closed at its next yield.
        if kind == "item" and thread is not threading.current_thread():
            thread.join(done_wait)


async def _merge_async(stream: AsyncIterable[Any], sse: bool, done_wait: float) -> AsyncGenerator[Any, None]:
    loop, home = asyncio.get_running_loop(), threading.get_ident()
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    arrived, demand = asyncio.Event(), asyncio.Semaphore(0)
    parked = False

    def post(message: Message) -> None:
        inbox.put(message)
        if threading.get_ident() == home:
            arrived.set()
        else:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(arrived.set)

    merger = Merger(post, sse, done_wait)

    async def pump() -> None:
        nonlocal parked
        context.attach(merger.context)
        try:
            items = aiter(stream)
            try:
                async for item in items:
                    post(("item", item))
                    parked = True
                    if not merger.closed:
                        await demand.acquire()
                    parked = False
                    if merger.closed:
                        break
            finally:
                if hasattr(items, "aclose"):
                    await items.aclose()
        except BaseException as error:
            post(("end", error))
        else:
            post(("end", None))

    async def receive() -> Message:
        try:
            async with asyncio.timeout(merger.patience()):
                while inbox.empty():
                    arrived.clear()
                    await arrived.wait()
        except TimeoutError:
            return "late", None
        return inbox.get()

    task = asyncio.create_task(pump())
    _pumps.add(task)
    task.add_done_callback(_pumps.discard)
    kind, value = "", None
    try:
        while kind != "end":
            kind, value = await receive()
            for item in merger.take(kind, value, lambda: not inbox.empty()):
                yield item
            if kind == "item":
                demand.release()
        if value is not None:
            raise value
    finally:
        merger.closed = True
        demand.release()
        if not task.done():
            if not parked:
                task.cancel()
            await asyncio.wait([task])
