"""A run as a subscriber holds it, and the messages that turn one such view into another."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import groupby, pairwise

from spanlane.features.live.sse import message
from spanlane.runs.model import Event, Run


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class View:
    batch: int = 0
    """The latest that had brought it a record."""
    digest: str = digest(b"")
    events: dict[str, tuple[int, bytes]] = field(default_factory=dict)
    """In order, by id: the time in microseconds, which is all that a client is told of it, and the message."""
    run: bytes = b""
    diffs: dict[str, list[bytes]] = field(default_factory=dict)
    """From other views, by their digests, so that subscribers share the work."""

    @property
    def mark(self) -> str:
        """Enough to make this view's events again from the store, and to know them for the same."""
        return f"{self.batch:x}-{self.digest}"


EMPTY = View()


def view_of(run: Run, in_order: Iterable[Event], batch: int, like: View) -> View:
    """It shares the unchanged messages of `like`, so an old view that a slow reader holds costs little."""
    events, hashed = {}, blake2b(digest_size=8)
    for event in in_order:
        entry, before = (event.time // 1000, message(event)), like.events.get(event.id)
        events[event.id] = before if before and before == entry else entry
    for _, body in events.values():
        hashed.update(body)
    return View(batch, hashed.hexdigest(), events, message(run, "run"))


def diff(old: View, new: View) -> list[bytes]:
    """The same list in every process, so that an id can name a place in it."""
    messages = [message({"type": "retract", "id": id_}, "retract") for id_ in old.events if id_ not in new.events]
    messages += [entry[1] for id_, entry in new.events.items() if old.events.get(id_) != entry]
    if not _ties_fall_right(old, new):
        messages.append(message({"ids": list(new.events)}, "order"))
    return messages


def _ties_fall_right(old: View, new: View) -> bool:
    """Whether a client that appends new events and sorts stably by time is sure to get the new order."""
    places = {id_: n for n, id_ in enumerate(old.events | new.events)}
    for time, ids in groupby(new.events, lambda id_: new.events[id_][0]):
        for pair in pairwise(ids):
            # Where an event lands when its time is revised depends on when the client last sorted.
            moved = any(id_ in old.events and old.events[id_][0] != time for id_ in pair)
            if moved or places[pair[0]] > places[pair[1]]:
                return False
    return True
