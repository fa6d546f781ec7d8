"""Where to forward: one target for each signal of each `--forward`."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

import httpx
import xxhash

from spanlane.common.settings import Settings, StartupError
from spanlane.otlp.request import Signal

_LANGFUSE_PATH = "/api/public/otel"
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*=\s*([ -~]*)", re.ASCII).fullmatch


def digest(*parts: str) -> int:
    return xxhash.xxh3_64_intdigest("\0".join(parts).encode())


@dataclass(frozen=True)
class Target:
    label: str
    """Its name in logs and metrics. The path is left out, since some services put a token there."""
    signal: Signal
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @property
    def id(self) -> int:
        """Credentials are no part of it, so correcting them keeps the backlog."""
        return digest(self.url)

    @property
    def is_langfuse(self) -> bool:
        return self.url.endswith(f"{_LANGFUSE_PATH}/v1/traces")

    @property
    def project(self) -> str:
        """Langfuse's public key, which is the user of Basic authentication."""
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        with suppress(ValueError):
            if scheme.lower() == "basic":
                return base64.b64decode(token).decode().partition(":")[0]
        return ""


def langfuse_endpoint(settings: Settings) -> str:
    return _base(settings.langfuse_url.rstrip("/") + _LANGFUSE_PATH, "LANGFUSE_BASE_URL") + "/v1/traces"


def targets(settings: Settings) -> list[Target]:
    found: dict[str, Target] = {}
    labels: list[str] = []
    for base, headers in _destinations(settings):
        url = httpx.URL(base)
        if url.host in ("localhost", "127.0.0.1", "::1", settings.host) and url.port == settings.port:
            raise StartupError("--forward names this server itself. Give another one.")
        if f"{base}/v1/traces" in found:
            raise StartupError("--forward names the same destination twice.")
        langfuse = base.endswith(_LANGFUSE_PATH)
        labels.append(label := "langfuse" if langfuse else url.netloc.decode())
        label += f"#{labels.count(label)}" * (labels.count(label) > 1)
        if langfuse:
            headers = {"x-langfuse-ingestion-version": "4"} | headers
        signals: tuple[Signal, ...] = ("traces",) if langfuse else ("traces", "logs")
        for signal in signals:
            found[f"{base}/v1/{signal}"] = Target(label, signal, f"{base}/v1/{signal}", headers)
    return list(found.values())


def _destinations(settings: Settings) -> Iterator[tuple[str, dict[str, str]]]:
    headers = iter(settings.forward_headers)
    for name in settings.forward:
        if name != "langfuse":
            yield _base(name, "--forward"), _headers(next(headers, ""))
        elif settings.langfuse_public_key and settings.langfuse_secret_key:
            token = base64.b64encode(f"{settings.langfuse_public_key}:{settings.langfuse_secret_key}".encode())
            yield langfuse_endpoint(settings).removesuffix("/v1/traces"), {"authorization": f"Basic {token.decode()}"}
        else:
            raise StartupError("--forward langfuse needs LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.")


def _base(text: str, source: str) -> str:
    """Errors never repeat the text, which may hold a password."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip())
        if url.userinfo or url.query or url.fragment:
            raise StartupError(f"{source} takes a URL with no user, password or query. Send credentials as headers.")
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 1 << 16:
            return str(url).rstrip("/").removesuffix("/v1/traces")
    raise StartupError(f"{source} needs an http:// or https:// URL, such as http://collector:4318.")


def _headers(text: str) -> dict[str, str]:
    headers = {}
    for entry in filter(str.strip, text.split(",")):
        if not (found := _HEADER(unquote(entry).strip())):
            raise StartupError("SPANLANE_FORWARD_HEADERS takes name=value pairs in ASCII, separated by commas.")
        headers[found[1].lower()] = found[2]
    return headers
