"""Talk with the server: plain requests, and a stream that the SDK opens so that the server can send to it."""

import json
import random
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import urllib3
from opentelemetry import context

from spanlane_sdk._guard import log

SILENCE_SECONDS = 25.0
_REQUEST_SECONDS = 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0


class Link:
    def __init__(self, url: str, key: str, app: str) -> None:
        self.url, self.key, self.app = url, key, app

    def post(self, path: str, body: object, key: str | None = None) -> urllib3.BaseHTTPResponse:
        return self._request("POST", path, self.key if key is None else key, json=body, timeout=_REQUEST_SECONDS)

    def get(self, path: str, seconds: float) -> urllib3.BaseHTTPResponse:
        return self._request("GET", path, self.key, timeout=seconds)

    def tell(self, path: str, body: object) -> None:
        """A post that nobody waits for: its failure is only logged."""
        try:
            if (reply := self.post(path, body)).status >= 300:
                log.warning("spanlane refused %s with %s: %r", path, reply.status, reply.data[:300])
        except Exception as error:
            log.warning("spanlane did not get %s: %s", path, error)

    def listen(self, path: str, heard: Callable[[Any], None], lost: Callable[[], None]) -> None:
        """Listen on a thread, for good. `heard` gets each event's JSON, and `lost` is called when the stream breaks."""
        threading.Thread(target=self._listen, args=(path, heard, lost), name="spanlane-sdk-link", daemon=True).start()

    def _request(self, method: str, path: str, key: str, **options: Any) -> urllib3.BaseHTTPResponse:
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        try:
            # A pool for each request: they are rare, and a forked child must share no connection.
            return urllib3.PoolManager(retries=False).request(
                method,
                f"{self.url}{path}?{urlencode({'app': self.app})}",
                headers={"authorization": f"Bearer {key}"} if key else {},
                **options,
            )
        finally:
            context.detach(token)

    def _listen(self, path: str, heard: Callable[[Any], None], lost: Callable[[], None]) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                with self._request("GET", path, self.key, timeout=SILENCE_SECONDS, preload_content=False) as reply:
                    if reply.status != 200:
                        raise ConnectionError(f"it answered {reply.status}")
                    pending = b""
                    while chunk := reply.read1():
                        *lines, pending = (pending + chunk).split(b"\n")
                        for line in lines:
                            if line.startswith(b"data:"):
                                heard(json.loads(line[5:]))
                                pause = _FIRST_PAUSE
            except Exception as error:
                if pause == _FIRST_PAUSE:
                    log.warning("spanlane lost %s, and keeps trying: %s", path, error)
            lost()
            time.sleep(pause * random.SystemRandom().uniform(0.5, 1))  # The app may have seeded the shared one.
            pause = min(2 * pause, _LONGEST_PAUSE)
