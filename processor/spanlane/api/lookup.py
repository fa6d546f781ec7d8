"""The run that a path names, as far as the caller may see it."""

import re
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from spanlane.api.auth import Caller
from spanlane.runs.model import Assembled
from spanlane.store.reader import Reader


def _checked(run_id: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{32}", run_id):
        raise HTTPException(404, "No such run. A run's id is its trace id: 32 hex digits.")
    return run_id.lower()


async def _run_id(run_id: str) -> str:
    return _checked(run_id)


RunId = Annotated[str, Depends(_run_id)]


def find(run_id: str, request: Request, caller: Caller) -> Assembled:
    reader: Reader = request.app.state.reader
    found = reader.run(_checked(run_id), caller.apps)
    if found is None:
        raise HTTPException(404, "No such run")
    return found


Found = Annotated[Assembled, Depends(find)]
