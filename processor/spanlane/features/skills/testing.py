"""Online tests, from request to record. Each stage goes through the store, so any process can serve it."""

import secrets
import threading
from collections import defaultdict
from enum import IntEnum
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from spanlane.common.jobs import Job
from spanlane.features.skills.boundaries import Case
from spanlane.features.skills.model import Skill, split_ref
from spanlane.features.skills.registry import Registry
from spanlane.features.skills.tables import SKILL_TESTS
from spanlane.features.skills.testers import Offer, Testers
from spanlane.features.skills.verdict import SkillTest, judged, scrubbed
from spanlane.runs.model import Instant
from spanlane.store import cursors
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import rows
from spanlane.store.tombstones import Tombstones

MAX_CASES, MAX_SECONDS = 100, 300
DELIVER_SECONDS = 0.25
"""How often a process that shares its store, and has a tester connected, looks for tests."""


class State(IntEnum):
    ASKED, TAKEN, ANSWERED, GIVEN_UP = range(4)


class Need(Struct, frozen=True):
    kind: str
    name: str
    prompt: bool = False


class Entry(Struct):
    test: SkillTest
    skill: str
    tenant: str
    tester: str
    batch: int
    seconds: float
    needs: list[Need]
    """Kept with the first test of a request only, as is what the app said of each."""
    available: list[bool | None] = []
    state: State = State.ASKED


_encode = msgspec.json.Encoder(enc_hook=int).encode
_decode = msgspec.json.Decoder(Entry, dec_hook=lambda _, nanoseconds: Instant(nanoseconds)).decode


class Testing:
    def __init__(self, engine: Engine, registry: Registry, tombstones: Tombstones) -> None:
        self._engine, self._registry, self._tombstones = engine, registry, tombstones
        self.testers = Testers(engine)
        self._delivering = threading.Lock()
        self._delivered: set[str] = set()

    def jobs(self) -> list[Job]:
        return self._engine.peers.polling(Job("deliver tests of skills", self.deliver, every=DELIVER_SECONDS))

    def ask(self, skill: Skill, cases: list[Case], offer: Offer, seconds: float) -> list[str]:
        batch, needs, entries = cursors.now(), self._needs(skill), []
        for n, case in enumerate(cases):
            given, expected, when = scrubbed(case.input), scrubbed(case.expected), Instant(batch * 1000 + n)
            test = SkillTest(secrets.token_hex(16), case.name, given, expected, offer.app, offer.environment, when)
            entries.append(Entry(test, skill.ref, offer.tenant, offer.id, batch, seconds, [] if n else needs))
        self._save(entries)
        self.deliver()
        return [entry.test.id for entry in entries]

    def probe(self, skill: Skill, offers: list[Offer]) -> list[str]:
        """Ask each app which of the skill's dependencies it has.

        A probe is a test with no time left: the app takes it, which says what is available, and runs nothing.
        Nobody finishes it, so it is never in the history.
        """
        if not self._needs(skill):
            return []
        return [each for offer in offers for each in self.ask(skill, [Case("dependencies", {}, None)], offer, 0)]

    def deliver(self) -> None:
        """Send what waits for a stream of this process, once."""
        with self._delivering:
            if not (streams := self.testers.streams.copy()):
                return
            waiting = self._read(
                f"batch > {cursors.now() - MAX_SECONDS * cursors.SECOND:d} AND state = {State.ASKED:d} "
                "AND tester IN {testers:Array(String)}",
                {"testers": [*streams]},
            )
            jobs = defaultdict(list)
            for entry in waiting:
                if entry.test.id not in self._delivered and entry.test.app == streams[entry.tester].app:
                    jobs[entry.tester, entry.skill, entry.batch].append(entry)
            messages = [(streams[tester], self._message(job)) for (tester, _, _), job in jobs.items()]
            self._delivered = {entry.test.id for entry in waiting}
            for stream, message in messages:
                stream.send(message)

    def answer(self, app: str, results: dict[str, dict[str, Any]], available: list[bool | None]) -> bool:
        """False if a test is not this app's. An answer that comes twice or too late changes nothing."""
        entries = [entry for entry in self.entries([*results]) if entry.test.app == app]
        changed = []
        for entry in entries:
            result = results[entry.test.id]
            if result["outcome"] == "running" and entry.state is State.ASKED:
                changed.append(replace(entry, state=State.TAKEN, available=available[: len(entry.needs)]))
            elif result["outcome"] != "running" and entry.state < State.ANSWERED:
                changed.append(replace(entry, state=State.ANSWERED, test=judged(entry.test, **result)))
        self._save(changed)
        return len(entries) == len(results)

    def short_of(self, state: State, ids: list[str]) -> int:
        """Count those that have not reached this state."""
        query = f"SELECT count() FROM {SKILL_TESTS} FINAL WHERE run_id IN {{ids:Array(String)}} AND state < {{n:UInt8}}"
        return int(next(rows(self._engine.query(query, {"ids": ids, "n": state.value})))[0])

    def finish(self, ids: list[str]) -> list[Entry]:
        """Give up on those that have no answer."""
        entries = [entry if entry.state >= State.ANSWERED else _timed_out(entry) for entry in self.entries(ids)]
        self._save([entry for entry in entries if entry.state is State.GIVEN_UP])
        return entries

    def entries(self, ids: list[str]) -> list[Entry]:
        return self._read("run_id IN {ids:Array(String)}", {"ids": ids})

    def history(self, ref: str, apps: frozenset[str] | None, limit: int) -> list[SkillTest]:
        mine = "1" if apps is None else "app IN {apps:Array(String)}"
        found = self._read(
            f"skill = {{ref:String}} AND state >= {State.ANSWERED:d} AND {mine} ORDER BY batch DESC LIMIT {limit:d}",
            {"ref": ref, "apps": sorted(apps or ())},
        )
        return [entry.test for entry in reversed(found)]

    def _needs(self, skill: Skill) -> list[Need]:
        """Collect a skill's own dependencies, and those of the skills that it calls."""
        needs: dict[Need, None] = {}
        seen, reached = {skill.ref}, [skill]
        for each in reached:
            on = each.dependencies
            for kind, names in (("model", on.models), ("tool", on.tools), ("service", on.services)):
                needs |= {Need(kind, name): None for name in names}
            for ref in on.skills:
                if ref not in seen:
                    seen.add(ref)
                    other = self._registry.get(*split_ref(ref))
                    needs[Need("skill", ref, other is not None and other.kind == "prompt")] = None
                    reached += [other] if other else []
        return [*needs]

    def _message(self, job: list[Entry]) -> dict[str, Any]:
        first = job[0]
        return {
            "skill": first.skill,
            "contract": self._registry.get(*split_ref(first.skill)),
            "dependencies": first.needs,
            "seconds_left": first.seconds - max(0, cursors.now() - first.batch) / cursors.SECOND,
            "tests": [{"id": entry.test.id, "input": entry.test.input} for entry in job],
        }

    def _read(self, where: str, params: Params) -> list[Entry]:
        found = rows(self._engine.query(f"SELECT entry FROM {SKILL_TESTS} FINAL WHERE {where}", params))
        return sorted((_decode(text) for (text,) in found), key=lambda entry: entry.test.created_at)

    def _save(self, entries: list[Entry]) -> None:
        with self._tombstones.gate:
            kept = [
                {"run_id": each.test.id, "app": each.test.app, "state": each.state.value, "entry": _encode(each)}
                | {name: getattr(each, name) for name in ("tenant", "skill", "tester", "batch")}
                for each in entries
                if (each.tenant, each.test.id) not in self._tombstones
            ]
            if kept:
                self._engine.insert(SKILL_TESTS, pa.Table.from_pylist(kept))


def _timed_out(entry: Entry) -> Entry:
    test, taken = entry.test, entry.state is State.TAKEN
    error = (
        f"{test.app} took the test and gave no result within {entry.seconds:g} s. The skill may still be running."
        if taken
        else f"{test.app} did not take the test within {entry.seconds:g} s. It may be frozen or cut off."
    )
    test = replace(test, outcome="timeout", error=error, run_id=test.id if taken else None)
    return replace(entry, state=State.GIVEN_UP, test=test)
