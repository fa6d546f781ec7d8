"""With keys on, every request needs one. With keys off, only this machine's own programs are served."""

import asyncio
import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from spanlane.access.keys import Keys
from spanlane.access.principal import Denied, Principal
from spanlane.access.sign_outs import SESSION_SECONDS, SignOuts
from spanlane.common import key_format
from spanlane.common.hosts import is_loopback
from spanlane.store.engines.engine import StoreError

COOKIE = "spanlane_session"

_ADMIN = Principal("admin")


def bearer(authorization: str | None) -> str | None:
    scheme, _, key = (authorization or "").strip().partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


def from_another_origin(headers: Headers) -> bool:
    """Whether a page elsewhere made this request. Following a link from one doesn't count."""
    if site := headers.get("sec-fetch-site"):
        followed = headers.get("sec-fetch-dest") == "document" and "origin" not in headers
        if site not in ("same-origin", "none") and not followed:
            return True
        if site == "same-origin":  # which holds behind a proxy that changes Host, too
            return False
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


class Guard:
    def __init__(self, admin_key: str | None, keys: Keys, sign_outs: SignOuts) -> None:
        self._admin_key, self._keys, self._sign_outs = admin_key, keys, sign_outs
        self.keys_on = admin_key is not None
        # Slow to derive, so that a session is no way to guess a weak admin key.
        self._session_secret = admin_key and hashlib.pbkdf2_hmac("sha256", admin_key.encode(), b"spanlane", 100_000)

    async def by_key(self, key: str | None) -> Principal:
        if self._admin_key is None or (key and hmac.compare_digest(key.encode(), self._admin_key.encode())):
            return _ADMIN
        if not key:
            raise Denied(401, "This server needs a key: send Authorization: Bearer <key>")
        if not key_format.is_issued(key):
            raise Denied(401, f"That key {key_format.fault(key) or 'is not valid'}")
        return await self._find(lambda: self._keys.identify(key), "That key is unknown or revoked")

    async def by_request(
        self, headers: Headers, key: str | None, sessions: bool = True, invited: bool = False
    ) -> Principal:
        """`invited`: a page of an allowed origin is reading. It needs a key like anyone, and a cookie is none."""
        if not self.keys_on:
            # Any web page can reach loopback: directly, or under a name of its own that resolves here.
            if not is_loopback(re.sub(r":\d+$", "", headers.get("host", "localhost"))):
                raise Denied(
                    403, "Without SPANLANE_ADMIN_KEY, spanlane answers only to localhost and loopback addresses"
                )
            if not invited and from_another_origin(headers):
                raise Denied(403, "Without SPANLANE_ADMIN_KEY, spanlane refuses requests from other web origins")
        elif sessions and not key and (token := cookie_parser(headers.get("cookie", "")).get(COOKIE)):
            if from_another_origin(headers):
                raise Denied(403, "A sign-in holds only for spanlane's own pages")
            return await self._by_session(token)
        return await self.by_key(key)

    def still_holds(self, caller: Principal) -> bool:
        """For a connection that stays open."""
        if caller.session_id in self._sign_outs:
            return False
        return not caller.key_id or self._keys.active(caller.key_id) is not None

    def session(self, caller: Principal) -> str:
        """Names a key without holding it, since a browser also sends its cookies to the host's other ports."""
        return self._signed(f"{caller.key_id}.{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}")

    def sign_out(self, caller: Principal) -> None:
        """End this one sign-in, for every copy of its cookie."""
        if caller.session_id:
            self._sign_outs.add(caller.session_id)

    def _signed(self, claim: str) -> str:
        return f"{claim}.{hmac.new(self._session_secret or b'', claim.encode(), 'sha256').hexdigest()}"

    async def _by_session(self, token: str) -> Principal:
        claim, over = token.rpartition(".")[0], "This sign-in is over. Sign in again."
        if not hmac.compare_digest(token.encode(), self._signed(claim).encode()):
            raise Denied(401, over)
        key_id, until, *_ = claim.split(".")
        session_id = hashlib.sha256(token.encode()).hexdigest()
        if int(until) < time.time() or session_id in self._sign_outs:
            raise Denied(401, over)
        caller = await self._find(lambda: self._keys.active(key_id), over) if key_id else _ADMIN
        return replace(caller, session_id=session_id)

    async def _find(self, look: Callable[[], Principal | None], otherwise: str) -> Principal:
        if not (caller := look()):
            try:
                await asyncio.to_thread(self._keys.catch_up, time.monotonic())
            except StoreError:
                raise Denied(503, "The store does not answer, so this key can't be checked") from None
            if not (caller := look()):
                raise Denied(401, otherwise)
        return caller

    async def at_sql_port(self, headers: Headers, key: str | None) -> tuple[int, str] | None:
        try:
            (await self.by_request(headers, key, sessions=False)).need("viewer", all_apps=True)
        except Denied as denied:
            return denied.status, str(denied)
        return None
