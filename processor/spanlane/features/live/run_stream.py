"""One subscriber's way through a run's views.

A message's id says what the subscriber then holds: a view, so many messages of the diff to the next, and a run
object. Nothing is remembered of a subscriber that has left, so it may come back to any process.
"""

import re
from collections.abc import AsyncGenerator

from spanlane.features.live.feed import Feed
from spanlane.features.live.sse import message, with_id
from spanlane.features.live.views import EMPTY, View, digest

_MARK = "[0-9a-f]{1,15}-[0-9a-f]{16}"
_parse = re.compile(rf"({_MARK})(?:\.({_MARK})\.([0-9]{{1,9}}))?_([0-9a-f]{{16}})?").fullmatch
_RESET = with_id(message({"type": "reset"}, "reset"), f"{EMPTY.mark}_")
_AT_ONCE = 100


async def follow_run(feed: Feed, last_id: str) -> AsyncGenerator[bytes]:
    held, told = EMPTY, ""

    async def advance(target: View, done: int = 0) -> AsyncGenerator[bytes]:
        messages = await feed.between(held, target)
        between, total = f"{held.mark}.{target.mark}", len(messages)
        for first in range(done, total, _AT_ONCE):
            yield b"".join(
                with_id(body, f"{between}.{n}_{told}" if n < total else f"{target.mark}_{told}")
                for n, body in enumerate(messages[first : first + _AT_ONCE], first + 1)
            )

    if last_id:
        parts = _parse(last_id)
        if parts and (base := await feed.recall(parts[1])) and (target := await feed.recall(parts[2] or parts[1])):
            held, told = base, parts[4] or ""
            # The burst that was cut short comes first: that way no id has to name more than two views.
            async for chunk in advance(target, int(parts[3] or 0)):
                yield chunk
            held = target
        else:
            yield _RESET
        base = target = None
    arrived = bool(last_id)
    while True:
        changed = feed.changed.next
        if view := feed.view:
            async for chunk in advance(view):
                yield chunk
            held, arrived = view, True
            if told != (told := digest(view.run)):
                yield with_id(view.run, f"{view.mark}_{told}")
        elif arrived:
            yield _RESET
            return
        await changed.wait()
