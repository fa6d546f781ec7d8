"""An event that wakes all who wait for it. It queues nothing, so a listener that is busy costs no memory."""

import asyncio


class Broadcast:
    def __init__(self) -> None:
        self.next = asyncio.Event()
        """Take it before looking and wait for it afterwards, so that a notification in between is not missed."""

    def notify(self) -> None:
        self.next.set()
        self.next = asyncio.Event()
