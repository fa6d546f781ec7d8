"""The processes that accept tests: those with a stream to this server, and on a shared store, to any."""

import secrets
from collections.abc import Callable
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Struct

from spanlane.features.skills.model import Skill
from spanlane.features.skills.tables import SKILL_TESTERS
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows

RENEW_SECONDS = 8
"""How often an SDK is asked for its offer again."""

_LEASE_SECONDS = 20


class Offer(Struct):
    id: str
    app: str
    tenant: str
    environment: str
    skills: list[str]
    prompts: bool

    def runs(self, skill: Skill) -> bool:
        return skill.ref in self.skills or (self.prompts and skill.kind == "prompt")


class Stream(Struct):
    app: str
    send: Callable[[dict[str, Any]], object]
    """Safe on any thread."""
    offer: Offer | None = None


class Testers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.streams: dict[str, Stream] = {}

    def open(self, stream: Stream) -> str:
        self.streams[tester := secrets.token_hex(16)] = stream
        return tester

    def close(self, tester: str) -> None:
        self._share(self.streams.pop(tester).app, tester, b"")

    def hear(self, offer: Offer) -> None:
        if (stream := self.streams.get(offer.id)) and stream.app == offer.app:
            stream.offer = offer
        self._share(offer.app, offer.id, msgspec.json.encode(offer))

    def offers(self) -> list[Offer]:
        """The likeliest to be alive come first."""
        if not self._engine.peers.possible:
            return [stream.offer for stream in reversed(self.streams.copy().values()) if stream.offer]
        found = self._engine.query(
            f"SELECT argMax(offer, seen) FROM {SKILL_TESTERS} GROUP BY app, id "
            f"HAVING NOT max(gone) AND max(seen) > now64(3) - INTERVAL {_LEASE_SECONDS} SECOND ORDER BY max(seen) DESC"
        )
        return [msgspec.json.decode(text, type=Offer) for (text,) in rows(found)]

    def _share(self, app: str, tester: str, offer: bytes) -> None:
        if self._engine.peers.possible:
            self._engine.insert(
                SKILL_TESTERS, pa.table({"app": [app], "id": [tester], "offer": [offer], "gone": [not offer]})
            )
