"""Post to the URL of `--notify`. The URL is a secret, so no error repeats it, or anything that it answers."""

from contextlib import suppress

import httpx

from spanlane.common.failure_log import OperationalError
from spanlane.common.retry_after import seconds_to_wait
from spanlane.common.settings import StartupError

_TIMEOUT_SECONDS = 10


class NotAccepted(OperationalError):
    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = _checked(url)

    def post(self, body: dict[str, object]) -> None:
        """No redirect is followed, and the answer's body is not read."""
        headers = {"user-agent": "spanlane"}
        try:
            with httpx.stream("POST", self._url, json=body, headers=headers, timeout=_TIMEOUT_SECONDS) as reply:
                if not reply.is_success:
                    raise NotAccepted(f"HTTP {reply.status_code}", seconds_to_wait(reply.headers))
        except httpx.HTTPError as error:
            raise NotAccepted(type(error).__name__) from None


def _checked(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 1 << 16:
            return url
    raise StartupError("--notify needs an http:// or https:// URL, such as that of a Slack incoming webhook.")
