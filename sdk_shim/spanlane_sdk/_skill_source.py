"""Where a contract comes from when it is not in the code: a file, the registry, or the last copy fetched."""

import hashlib
import json
import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3

from spanlane_sdk import _capture
from spanlane_sdk._guard import log
from spanlane_sdk._link import Link

_FETCH_SECONDS = 2.0


class SkillError(Exception):
    """A skill's contract could not be loaded or registered."""


def link() -> Link:
    if _capture.rules.link is None:
        raise SkillError("spanlane is not set up: call spanlane_sdk.init first")
    return _capture.rules.link


def read(path: Path) -> Any:
    parse = json.loads if path.suffix == ".json" else import_module("yaml").safe_load
    return parse(path.read_text(encoding="utf-8-sig"))


def fetch(ref: str) -> Any:
    """The registry's word counts. The copy stands in only while it has none to give."""
    server = link()
    folder = os.environ.get("SPANLANE_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "spanlane")
    name = hashlib.sha256(f"{server.url} {ref}".encode()).hexdigest()
    copy = Path(os.path.expanduser(folder), "skills", f"{name}.json")
    try:
        reply = server.get(f"/v1/sdk/skills/{quote(ref, safe='@')}", _FETCH_SECONDS)
        if reply.status == 200:
            contract = reply.json()
            _keep(copy, reply.data)
            return contract
        if reply.status in (404, 422):
            raise SkillError(_reason(reply))
        problem = _reason(reply)
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        problem = f"the server could not be reached ({type(error).__name__})"
    try:
        return read(copy)
    except (OSError, ValueError):
        raise SkillError(f"{problem}, and no copy of the contract is cached") from None


def register(contract: object) -> None:
    try:
        reply = link().post("/v1/sdk/skills", contract)
    except urllib3.exceptions.HTTPError as error:
        raise SkillError(f"the server could not be reached ({type(error).__name__})") from error
    if reply.status not in (200, 201):
        raise SkillError(_reason(reply))


def _reason(reply: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return f"the server answered {reply.status}"


def _keep(copy: Path, data: bytes) -> None:
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=copy.parent, delete=False) as file:
            file.write(data)
        os.replace(file.name, copy)
    except OSError as error:
        log.warning("spanlane could not cache a skill's contract: %s", error)
