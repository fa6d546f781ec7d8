"""Peers are the other spanlane processes that write to the same store."""

from dataclasses import dataclass
from typing import TypeVar

from spanlane.common.jobs import Job

_Time = TypeVar("_Time", int, float)


@dataclass(frozen=True)
class Peers:
    """How a process allows for writes that it did not make. With no peers, each allowance costs nothing.

    Peers never talk to each other. They learn of each other's work by polling the store, and so a little late.
    """

    possible: bool
    """If false, this process sees every write as it happens, so what it remembers of the store stays true."""

    def polling(self, *jobs: Job) -> list[Job]:
        """These jobs, which keep up with peers, or none if there can be no peers."""
        return list(jobs) if self.possible else []

    def lag(self, at_most: _Time) -> _Time | int:
        """The time to allow for a peer that is behind, in the caller's own unit."""
        return at_most if self.possible else 0

    def has_stopped(self, silent_for: int, patience: int) -> bool:
        """Whether another writer's work may be taken over. With no peers, it was an earlier start of this server."""
        return not self.possible or silent_for > patience
