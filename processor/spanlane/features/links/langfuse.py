"""The address of a trace in Langfuse, which takes a project id that only Langfuse knows."""

import asyncio
import logging
import re
import time
from urllib.parse import quote

import httpx
import msgspec

from spanlane.access import is_loopback

log = logging.getLogger(__name__)

_SECONDS = 3.0
_MAX_BYTES = 256 << 10
_MAX_REDIRECTS = 3
_KEPT_SECONDS = 300


class Unavailable(Exception):
    """Why Langfuse gave no project id, in our own words: nothing that it sent is repeated."""


class _Project(msgspec.Struct):
    id: str


class _Projects(msgspec.Struct):
    data: list[_Project]


class Langfuse:
    """Waits on the event loop, so a slow Langfuse holds no thread. Clicks that overlap share one lookup."""

    def __init__(self, base: str, public_key: str, secret_key: str, seconds: float = _SECONDS) -> None:
        self._base, self._auth, self._seconds = base, (public_key, secret_key), seconds
        self._lookup: asyncio.Task[str] | None = None
        self._good_until = 0.0

    async def trace_url(self, trace_id: str) -> str:
        if self._lookup is None or (self._lookup.done() and time.monotonic() >= self._good_until):
            self._lookup = asyncio.create_task(self._look_up())
        project = await asyncio.shield(self._lookup)
        return f"{self._base}/project/{project}/traces/{quote(trace_id, safe='')}"

    async def _look_up(self) -> str:
        try:
            project = _project_id(await self._fetch())
        except Unavailable as error:
            log.warning("No link to Langfuse at %s: %s", self._base, error)
            raise
        self._good_until = time.monotonic() + _KEPT_SECONDS
        return project

    async def _fetch(self) -> bytes:
        url = httpx.URL(f"{self._base}/api/public/projects")
        # In a thread, because making a client reads the certificates.
        client = await asyncio.to_thread(
            httpx.AsyncClient,
            auth=self._auth,
            headers={"Accept-Encoding": "identity"},
            trust_env=not is_loopback(url.host),
        )
        try:
            async with client, asyncio.timeout(self._seconds):
                return await _get(client, url)
        except TimeoutError:
            raise Unavailable(f"It did not answer within {self._seconds:g} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable(f"The request failed ({type(error).__name__}).") from None


async def _get(client: httpx.AsyncClient, url: httpx.URL) -> bytes:
    origin = url.scheme, url.raw_host, url.port
    for _ in range(1 + _MAX_REDIRECTS):
        async with client.stream("GET", url) as response:
            if response.next_request is None:
                return await _body(response)
            url = response.next_request.url
        if (url.scheme, url.raw_host, url.port) != origin:
            raise Unavailable("It redirected to another origin. Check LANGFUSE_BASE_URL.")
    raise Unavailable(f"It redirected more than {_MAX_REDIRECTS} times.")


async def _body(response: httpx.Response) -> bytes:
    if response.status_code in (401, 403):
        raise Unavailable("It refused the keys. Check LANGFUSE_PUBLIC_KEY, LANGFUSE_SECRET_KEY and LANGFUSE_BASE_URL.")
    if response.status_code != 200:
        raise Unavailable(f"It answered {response.status_code}.")
    body = bytearray()
    async for chunk in response.aiter_raw():  # Never decompressed, so the limit also bounds memory.
        body += chunk
        if len(body) > _MAX_BYTES:
            raise Unavailable(f"Its answer is over {_MAX_BYTES >> 10} KiB.")
    return bytes(body)


def _project_id(body: bytes) -> str:
    try:
        projects = msgspec.json.decode(body, type=_Projects).data
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise Unavailable("Its answer is not a list of projects.") from None
    if not projects:
        raise Unavailable("It has no project for these keys.")
    if not re.fullmatch(r"[\w-][\w.-]{0,127}", projects[0].id, re.ASCII):
        raise Unavailable("Its project id can't be part of a URL.")
    return projects[0].id
