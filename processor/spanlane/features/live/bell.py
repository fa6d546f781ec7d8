"""Wakes all who wait. It queues nothing, so a listener that is busy costs no memory."""

import asyncio


class Bell:
    def __init__(self) -> None:
        self.next = asyncio.Event()
        """Take it before looking, and wait for it after: a ring in between is then not missed."""

    def ring(self) -> None:
        self.next.set()
        self.next = asyncio.Event()
