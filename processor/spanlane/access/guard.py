"""With a key set, every request needs it. Without one, only this machine's own programs are served."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers

Problem = tuple[int, str]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


def bearer(authorization: str | None) -> str | None:
    scheme, _, key = (authorization or "").strip().partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


class Guard:
    def __init__(self, admin_key: str | None) -> None:
        self._admin_key = admin_key

    def check_key(self, key: str | None) -> Problem | None:
        if self._admin_key is None or (key and hmac.compare_digest(key.encode(), self._admin_key.encode())):
            return None
        return 401, "That key is not valid" if key else "This server needs a key: send Authorization: Bearer <key>"

    def check(self, headers: Headers, key: str | None) -> Problem | None:
        if self._admin_key is not None:
            return self.check_key(key)
        # Any web page can reach loopback: directly, or under a name of its own that resolves here.
        host = headers.get("host", "localhost")
        if not is_loopback(re.sub(r":\d+$", "", host)):
            return 403, "Without SPANLANE_ADMIN_KEY, spanlane answers only to localhost and loopback addresses"
        origin = headers.get("origin")
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        if embedded or (origin is not None and origin != f"http://{host}"):
            return 403, "Without SPANLANE_ADMIN_KEY, spanlane refuses requests from other web origins"
        return None
