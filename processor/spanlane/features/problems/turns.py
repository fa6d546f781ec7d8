"""The record of what the webhook has been told, through which processes take turns at telling it.

Turns are numbered. A process reads the last number, works out what is untold, and inserts the next number. The store
keeps only the first such insert, so the process that wins a turn knows that nothing was told since it looked.
"""

import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple

from spanlane.features.problems.tables import PROBLEM_NOTICES
from spanlane.store import cursors
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows

_TURN_SECONDS = 60
"""After this long, a turn that has no outcome is taken to have died with its process."""
_RECENT_SECONDS = 600

Stage = Literal["began", "taken", "posted", "failed", "quiet"]
"""Turn 0 is when notifying began. Each later one is taken, and then ends in one of the last three."""


class Outcome(NamedTuple):
    number: int
    stage: Stage
    pause: float
    """The seconds until anyone may take the next turn."""
    notices: Sequence[str] = ()
    """What no later turn need tell."""


class Turn(NamedTuple):
    number: int
    recent_posts: int
    """How many posts were tried in the last ten minutes."""


class Turns:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._process = engine, secrets.randbits(63)

    def begin(self) -> int:
        """When notifying first began on this store, in microseconds."""
        sql = f"SELECT time FROM {PROBLEM_NOTICES} WHERE number = 0 ORDER BY time LIMIT 1"
        if not self._engine.query(sql).num_rows:
            self.record(Outcome(0, "began", 0))
        return int(self._engine.query(sql)[0][0].as_py())

    def next(self) -> Turn | None:
        """The turn that may be taken now, or None during a pause or another process's turn."""
        now = cursors.now()
        found = self._engine.query(
            "SELECT max(number), argMax(next_turn_at, (number, stage != 'taken')), "
            f"countIf(stage IN ('posted', 'failed') AND time > {now - _RECENT_SECONDS * SECOND:d}) "
            f"FROM {PROBLEM_NOTICES}"
        )
        [(last, free_at, recent_posts)] = rows(found)
        return Turn(last + 1, recent_posts) if now >= free_at else None

    def untold(self, notices: list[str]) -> set[str]:
        found = self._engine.query(
            f"SELECT notice FROM {PROBLEM_NOTICES} ARRAY JOIN notices AS notice "
            "WHERE notice IN {among:Array(String)}",
            {"among": notices},
        )
        return set(notices) - {notice for (notice,) in rows(found)}

    def take(self, turn: Turn) -> bool:
        """Whether this process was the first to ask for the turn."""
        self.record(Outcome(turn.number, "taken", self._engine.peers.lag(_TURN_SECONDS)))
        found = self._engine.query(
            f"SELECT process FROM {PROBLEM_NOTICES} WHERE number = {turn.number:d} AND stage = 'taken'"
        )
        return list(rows(found)) == [(self._process,)]

    def record(self, outcome: Outcome) -> None:
        number, stage, pause, notices = outcome
        now = cursors.now()
        self._engine.execute(
            f"INSERT INTO {PROBLEM_NOTICES} (number, stage, process, time, next_turn_at, notices) "
            f"SETTINGS insert_deduplicate = 1, insert_deduplication_token = '{number:d} {stage}' "
            f"VALUES ({number:d}, '{stage}', {self._process:d}, {now:d}, {now + round(pause * SECOND):d}, "
            "{notices:Array(String)})",
            {"notices": list(notices)},
        )
