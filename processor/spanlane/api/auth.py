"""Dependencies for a route that needs more than a viewer, which is the least that any route needs."""

from typing import Annotated, cast

from fastapi import Depends, Request

from spanlane.access import Principal


async def _caller(request: Request) -> Principal:
    return cast(Principal, request.scope["caller"])


Caller = Annotated[Principal, Depends(_caller)]


async def _admin(caller: Caller) -> Principal:
    caller.need("admin")
    return caller


async def _viewer_of_all(caller: Caller) -> None:
    caller.need("viewer", all_apps=True)


async def _admin_of_all(caller: Caller) -> None:
    caller.need("admin", all_apps=True)


Admin = Annotated[Principal, Depends(_admin)]
VIEWER_OF_ALL, ADMIN_OF_ALL = [Depends(_viewer_of_all)], [Depends(_admin_of_all)]
