"""Where spanlane, Langfuse and Grafana are, read from the environment and checked before the server starts."""

import re
from collections.abc import Mapping
from typing import TypedDict

import httpx

from spanlane.common.settings import Settings, StartupError


class LinkSettings(TypedDict):
    public_url: str | None
    grafana_url: str | None
    langfuse_url: str
    langfuse_public_key: str | None
    langfuse_secret_key: str | None


def link_settings(environment: Mapping[str, str]) -> LinkSettings:
    public, secret = _key(environment, "LANGFUSE_PUBLIC_KEY"), _key(environment, "LANGFUSE_SECRET_KEY")
    if bool(public) != bool(secret):
        raise StartupError("Set both LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY, or neither.")
    # Langfuse's SDK also reads the older name. Ignoring it would send a self-hosted project's keys to the cloud.
    langfuse_url = _base_url(environment, "LANGFUSE_BASE_URL") or _base_url(environment, "LANGFUSE_HOST")
    return LinkSettings(
        public_url=_base_url(environment, "SPANLANE_PUBLIC_URL"),
        grafana_url=_base_url(environment, "SPANLANE_GRAFANA_URL"),
        langfuse_url=langfuse_url or Settings.langfuse_url,
        langfuse_public_key=public,
        langfuse_secret_key=secret,
    )


def _key(environment: Mapping[str, str], name: str) -> str | None:
    key = environment.get(name, "").strip()
    if not re.fullmatch("[!-9;-~]*", key):
        raise StartupError(f"{name} has a space, a colon or another character that no key has. Copy it again.")
    return key or None


def _base_url(environment: Mapping[str, str], name: str) -> str | None:
    """With no final slash. The message never repeats the value, which may hold a password."""
    if not (text := environment.get(name, "").strip()):
        return None
    problem = StartupError(
        f"{name} must be an http or https URL with no user name, password, query or fragment, "
        "such as https://example.com or http://localhost:3000/path"
    )
    try:
        url = httpx.URL(text)
        host = url.host
    except (httpx.InvalidURL, UnicodeError):
        raise problem from None
    usable = url.scheme in ("http", "https") and host and (url.port is None or 0 < url.port < 65536)
    if not usable or url.userinfo or re.search(r"[\s?#\\]", text):
        raise problem
    return str(url).rstrip("/")
