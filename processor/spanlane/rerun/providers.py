"""The real providers, at the addresses and with the keys that the user's environment gives them."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx

from spanlane.client.errors import ClientError
from spanlane.common import key_format
from spanlane.common.hosts import is_local
from spanlane.normalize.messages import Json

MAX_REPLY_BYTES = 64 * 2**20
_TIMEOUT = httpx.Timeout(600, connect=10)
_PATHS = {"chat": "chat/completions", "responses": "responses", "messages": "v1/messages"}
_PASSED_ON = {"anthropic-version", "anthropic-beta", "openai-beta", "openai-organization", "openai-project"}
_SHORTEST_SECRET = 8
KEYS = {"chat": "OPENAI_API_KEY", "responses": "OPENAI_API_KEY", "messages": "ANTHROPIC_API_KEY"}
"""The variable that holds the key for each API."""
_ADDRESSES = {
    "OPENAI_API_KEY": (("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1"),
    "ANTHROPIC_API_KEY": (("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), "https://api.anthropic.com"),
}


class ProviderError(ClientError):
    """The provider gave no answer that the program can be handed."""


@dataclass(frozen=True)
class Provider:
    url: httpx.URL
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        """The URL, fit to print."""
        return str(self.url.copy_with(userinfo=b"", query=None)).rstrip("/")

    def ask(self, api: str, body: Json, headers: Mapping[str, str]) -> tuple[int, bytes]:
        """The status and the whole body of the answer. A redirect is not followed, so the key goes nowhere else."""
        sent = {name.lower(): value for name, value in headers.items() if name.lower() in _PASSED_ON}
        sent["content-type"] = "application/json"
        sent |= {"x-api-key": self.key} if api == "messages" else {"authorization": f"Bearer {self.key}"}
        url = self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{_PATHS[api]}")
        content = bytearray()
        try:
            with httpx.stream(
                "POST", url, content=json.dumps(body), headers=sent, timeout=_TIMEOUT, trust_env=not is_local(url.host)
            ) as response:
                if 300 <= response.status_code < 400:
                    raise ProviderError(f"{self.address} answered with a redirect, which a fork doesn't follow")
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise ProviderError(f"the reply of {self.address} is over {MAX_REPLY_BYTES >> 20} MiB")
        except httpx.HTTPError as error:
            raise ProviderError(f"no answer from {self.address} ({str(error) or type(error).__name__})") from error
        if response.is_error and len(self.key) >= _SHORTEST_SECRET:  # A gateway may quote the key that it refuses.
            content = content.replace(self.key.encode(), b"[redacted]")
        return response.status_code, bytes(content)


def configured(environ: Mapping[str, str] = os.environ) -> dict[str, Provider]:
    """Each provider that has a key, by the key's variable."""
    providers = {}
    for variable, (names, default) in _ADDRESSES.items():
        if key := environ.get(variable, "").strip():
            if fault := key_format.fault(key):
                raise ClientError(f"{variable} {fault}. Copy it again.")
            name = next((name for name in names if environ.get(name, "").strip()), names[0])
            providers[variable] = Provider(_url(name, environ.get(name, "").strip() or default, default), key)
    if not providers:
        raise ClientError(f"going live needs a provider's key. Set {' or '.join(_ADDRESSES)}.")
    return providers


def _url(name: str, text: str, example: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ClientError(f"{name} is not a URL: {error}") from error
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise ClientError(f"{name} must look like {example}")
    return url
