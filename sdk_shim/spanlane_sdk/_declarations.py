"""Tell the server which skills this process refers to, so that none looks unused before its first call."""

import os
import threading
import time

from spanlane_sdk._guard import log
from spanlane_sdk._link import Link

_RENEW_SECONDS, _LINGER_SECONDS = 15.0, 0.1


class Declarations:
    """Its thread starts once there are both a server and a skill."""

    def __init__(self) -> None:
        self._link: Link | None = None
        self._environment = ""
        self._refs: set[str] = set()
        self.reset()

    def reset(self) -> None:
        """A forked child has none of its parent's threads, and may outlive it."""
        self._unstarted, self._changed = threading.Lock(), threading.Event()
        self._wake()

    def connect(self, link: Link, environment: str) -> None:
        self._environment, self._link = environment, link
        self._wake()

    def add(self, ref: str) -> None:
        if ref not in self._refs:
            self._refs.add(ref)
            self._wake()

    def _wake(self) -> None:
        self._changed.set()
        if self._link and self._refs and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._renew, args=(self._link,), name="spanlane-sdk-skills", daemon=True).start()

    def _renew(self, link: Link) -> None:
        while True:
            self._changed.wait(_RENEW_SECONDS)
            time.sleep(_LINGER_SECONDS)  # A module declares its skills one after another.
            self._changed.clear()
            try:
                link.post("/v1/sdk/skill-declarations", {"environment": self._environment, "skills": [*self._refs]})
            except Exception as error:
                # The exporter already warns of a server that is down.
                log.debug("spanlane was not told of this process's skills: %s", error)


declarations = Declarations()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=declarations.reset)
