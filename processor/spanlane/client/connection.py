"""The connection to a running server, with every failure turned into a sentence."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import httpx

from spanlane.client.errors import ClientError
from spanlane.common import key_format
from spanlane.common.hosts import DEFAULT_URL, is_local

PROTOBUF = "application/x-protobuf"


class Refused(ClientError):
    """The server answered with an error."""

    def __init__(self, response: httpx.Response) -> None:
        self.response = response
        message = _reason(response)
        if response.status_code in (401, 403):
            message += "\nSet SPANLANE_API_KEY to a key that this server accepts."
        super().__init__(message)


class Client:
    def __init__(self) -> None:
        self.url = _server_url()
        self.is_local = is_local(self.url.host)
        key = os.environ.get("SPANLANE_API_KEY", "").strip()
        if fault := key_format.fault(key):
            raise ClientError(f"SPANLANE_API_KEY {fault}. Copy it again.")
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=self.url, headers=self.headers, trust_env=not self.is_local)

    @property
    def address(self) -> str:
        """The server's URL, fit to print."""
        return str(self.url.copy_with(userinfo=b"")).rstrip("/")

    def request(self, method: str, path: str, *, wait: float | None = 120, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, timeout=httpx.Timeout(wait, connect=5), **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ClientError(
                f"can't reach a server at {self.address} ({error}).\n"
                "Start one with `spanlane serve`, or set SPANLANE_URL to where it runs."
            ) from error
        except UnicodeEncodeError as error:
            raise ClientError("an argument is not valid UTF-8") from error
        except httpx.HTTPError as error:
            raise ClientError(f"no answer from {self.address} ({str(error) or type(error).__name__}).") from error
        if not response.is_success:
            raise Refused(response)
        return response

    @contextlib.contextmanager
    def download(self, what: str, path: str, wait: float, **params: bool) -> Iterator[httpx.Response]:
        """An answer that is read as it comes."""
        try:
            with self._http.stream("GET", path, params=params, timeout=httpx.Timeout(wait, connect=5)) as response:
                if not response.is_success:
                    response.read()
                    raise Refused(response)
                yield response
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise ClientError(f"no whole {what} from {self.address} ({cause}).") from error

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self.request(method, path, **options)
        try:
            return response.json()
        except ValueError as error:
            raise ClientError(f"{self.address} didn't answer with JSON. Is SPANLANE_URL right?") from error

    def get(self, path: str, **params: str | float | None) -> Any:
        return self.call("GET", path, params={name: value for name, value in params.items() if value is not None})

    def items(self, path: str, key: str, page_size: int = 10_000, **params: str) -> Iterator[Any]:
        """Every item of a paged list."""
        cursor = None
        while True:
            page = self.get(path, cursor=cursor, limit=page_size, **params)
            yield from page[key]
            if not (cursor := page["next"]):
                return


def _server_url() -> httpx.URL:
    try:
        url = httpx.URL(os.environ.get("SPANLANE_URL", "").strip() or DEFAULT_URL)
    except httpx.InvalidURL as error:
        raise ClientError(f"SPANLANE_URL is not a URL: {error}") from error
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise ClientError(f"SPANLANE_URL must look like {DEFAULT_URL}")
    return url


def _reason(response: httpx.Response) -> str:
    """The API says why in `detail`, and OTLP in a google.rpc.Status of the request's own encoding."""
    reason = None
    if response.headers.get("content-type") == PROTOBUF:
        from google.rpc.status_pb2 import Status

        reason = Status.FromString(response.content).message
    else:
        with contextlib.suppress(ValueError, AttributeError):  # A proxy's page, or another program on the port.
            body = response.json()
            reason = body.get("detail") or body.get("message")
    return str(reason or f"{response.url.path} answered {response.status_code} {response.reason_phrase}")
