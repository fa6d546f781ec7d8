"""How skills are used in real traffic."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from msgspec import Struct
from pydantic import BaseModel

from spanlane.api.auth import Caller
from spanlane.api.replies import reply, returns
from spanlane.features.skills import usage as skill_usage
from spanlane.features.skills.declarations import Declaration, Declarations
from spanlane.features.skills.registry import Registry
from spanlane.features.skills.usage import VersionUsage
from spanlane.runs.model import Instant
from spanlane.store.engines.engine import Engine


class SkillUsage(Struct):
    usage: list[VersionUsage]
    declared: list[Declaration]
    unused: list[str]


class UsageQuery(BaseModel, extra="forbid"):
    name: str | None = None
    since: datetime | None = None


def router(engine: Engine, registry: Registry, declarations: Declarations) -> APIRouter:
    routes = APIRouter(tags=["Skills"])

    @routes.get("/api/skills/usage", responses=returns(SkillUsage))
    def get_usage(query: Annotated[UsageQuery, Query()], caller: Caller) -> Response:
        """Each version's callers, the apps that declare it, and the versions with neither. Tests are left out."""
        since = Instant.of(query.since) if query.since else None
        usage = skill_usage.select(engine, query.name, since, caller.apps)
        unused = {(each.name, each.version): each for each in registry.all() if (query.name or each.name) == each.name}
        for each in usage:
            each.registered = unused.pop((each.skill, each.version), None) is not None
        declared = declarations.select(query.name, caller.apps)
        for declaration in declared:
            unused.pop((declaration.skill, declaration.version), None)
        return reply(SkillUsage(usage, declared, [f"{name}@{version}" for name, version in unused]))

    return routes
