"""Apps, keys, and the caller's own sign-in."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict
from pydantic import BaseModel, Field, StringConstraints

from spanlane.access import Denied, Guard
from spanlane.access.app_names import probably_meant
from spanlane.access.guard import COOKIE
from spanlane.access.keys import Key, Keys
from spanlane.access.principal import Role
from spanlane.api.auth import Admin, Caller
from spanlane.api.replies import reply, returns
from spanlane.runs.model import Instant
from spanlane.store import run_lists
from spanlane.store.engines.engine import Engine

AppName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]+$")
]


class KeyRequest(BaseModel, extra="forbid"):
    role: Role
    apps: Annotated[list[AppName], Field(min_length=1, max_length=1000)] | None = None
    name: Annotated[str, StringConstraints(max_length=200)] = ""


class NewKey(Key):
    key: str


class KeyList(Struct):
    keys: list[Key]


class App(Struct):
    name: str
    runs: int
    last_run_at: Instant | None


class AppList(Struct):
    apps: list[App]
    meant: list[str] | UnsetType = UNSET
    """The apps that the text in `typed` probably means."""


class Me(Struct):
    role: Role
    apps: list[str] | None
    keys_on: bool


def router(engine: Engine, keys: Keys, guard: Guard) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Access"])

    @routes.post("/keys", status_code=201, responses=returns(NewKey, 201))
    def create_key(caller: Admin, wanted: KeyRequest) -> Response:
        """The answer is the only time that the key is shown. No `apps` means all."""
        apps = wanted.apps and sorted(set(wanted.apps))
        if wanted.role == "ingest" and len(apps or ()) != 1:
            raise HTTPException(422, "apps: an ingest key has exactly one app")
        if not caller.covers(frozenset(apps) if apps else None):
            raise Denied(403, "A key can't make one that covers more apps than it does")
        if not guard.keys_on:
            raise HTTPException(409, "Keys are off, so a key would protect nothing. Start with SPANLANE_ADMIN_KEY set.")
        try:
            secret, key = keys.create(wanted.role, apps, wanted.name)
        except OverflowError as error:
            raise HTTPException(409, str(error)) from None
        return reply(NewKey(**asdict(key), key=secret), 201)

    @routes.get("/keys", responses=returns(KeyList))
    def list_keys(caller: Admin) -> Response:
        return reply(KeyList(keys.visible_to(caller)))

    @routes.delete("/keys/{key_id}", responses=returns(Key))
    def revoke_key(caller: Admin, key_id: str) -> Response:
        for key in keys.visible_to(caller):
            if key.id == key_id:
                return reply(keys.revoke(key))
        raise HTTPException(404, "No key has that id")

    @routes.get("/apps", responses=returns(AppList))
    def list_apps(caller: Caller, typed: Annotated[str, Query(max_length=10_000)] = "") -> Response:
        """Those with runs, and those that an active key names."""
        named = {app for key in keys.visible_to(caller) if not key.revoked_at for app in key.apps or ()}
        apps = {name: App(name, 0, None) for name in named}
        apps |= {name: App(name, runs, Instant(last)) for name, runs, last in run_lists.apps(engine, caller.apps)}
        return reply(AppList([apps[name] for name in sorted(apps)], probably_meant(typed, apps) if typed else UNSET))

    @routes.get("/me", responses=returns(Me))
    async def get_me(caller: Caller) -> Response:
        return reply(Me(caller.role, None if caller.apps is None else sorted(caller.apps), guard.keys_on))

    @routes.delete("/me", status_code=204)
    def sign_out(caller: Caller) -> Response:
        """End this browser's sign-in."""
        guard.sign_out(caller)
        response = Response(status_code=204)
        response.delete_cookie(COOKIE)
        return response

    return routes
