"""The registered skills. A version never changes, so one that has been read is kept in memory for good."""

import secrets
import time

import msgspec
from msgspec.structs import replace

from spanlane.features.skills.model import Skill, precedence
from spanlane.features.skills.tables import SKILLS
from spanlane.runs.model import Instant
from spanlane.store.engines import wire
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.records import rows

_encode = msgspec.json.Encoder(enc_hook=int).encode
_decode = msgspec.json.Decoder(Skill, dec_hook=lambda _, nanoseconds: Instant(nanoseconds)).decode


class Registry:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[str, Skill] = {}
        self._ordered: list[Skill] = []

    def get(self, name: str, version: str) -> Skill | None:
        if (ref := f"{name}@{version}") not in self._known:
            self._read([ref])
        return self._known.get(ref)

    def all(self) -> list[Skill]:
        """List the skills by name, with the highest version first."""
        # Skills are only ever added, so a list of the right length is current, whichever thread made it.
        ordered = self._ordered
        if next(rows(self._engine.query(f"SELECT count() FROM {SKILLS}")))[0] != len(ordered):
            stored = rows(self._engine.query(f"SELECT ref FROM {SKILLS}"))
            self._read([ref for (ref,) in stored if ref not in self._known])
            newest = sorted(self._known.copy().values(), key=lambda skill: precedence(skill.version), reverse=True)
            self._ordered = ordered = sorted(newest, key=lambda skill: skill.name)
        return ordered

    def add(self, skill: Skill) -> tuple[Skill, bool]:
        """What this version is from now on, which may be other content, and whether this call made it so."""
        if found := self.get(skill.name, skill.version):
            return found, False
        claim, text = secrets.token_hex(16), _encode(replace(skill, created_at=Instant(time.time_ns()))).decode()
        self._engine.execute(
            f"INSERT INTO {SKILLS} (ref, skill, claim) "
            f"SETTINGS insert_deduplicate = 1, insert_deduplication_token = {wire.quote(skill.ref)} "
            "VALUES ({ref:String}, {skill:String}, {claim:String})",
            {"ref": skill.ref, "skill": text, "claim": claim},
        )
        if not (claims := self._read([skill.ref])):
            raise StoreError(f"{skill.ref} was not stored")
        return self._known[skill.ref], claims == [claim]

    def _read(self, refs: list[str]) -> list[str]:
        """Learn those that exist, and return their claims."""
        query = f"SELECT ref, skill, claim FROM {SKILLS} WHERE ref IN {{refs:Array(String)}}"
        claims = []
        for ref, text, claim in rows(self._engine.query(query, {"refs": refs})):
            self._known[ref] = _decode(text)
            claims.append(claim)
        return claims
