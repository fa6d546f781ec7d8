"""The registry of skills, for people and for the SDK."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from msgspec import Struct

from spanlane.access import Principal
from spanlane.api import sender
from spanlane.api.auth import Admin, Caller
from spanlane.api.replies import page, reply, returns
from spanlane.features.skills import contract, usage
from spanlane.features.skills.declarations import Declarations
from spanlane.features.skills.diff import SkillDiff, diff
from spanlane.features.skills.graph import SkillGraph, graph
from spanlane.features.skills.impact import SkillImpact, impact
from spanlane.features.skills.json_schema import json_schema
from spanlane.features.skills.model import Invalid, Skill, split_ref
from spanlane.features.skills.registry import Registry
from spanlane.runs.model import Instant
from spanlane.scrub import scrub_text
from spanlane.store.engines.engine import Engine

_FILE = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


class SkillSummary(Struct):
    name: str
    version: str
    description: str
    kind: str
    created_at: Instant | None


class SkillList(Struct):
    skills: list[SkillSummary]
    next: str | None


class SkillSchemas(Struct):
    input: dict[str, Any]
    output: dict[str, Any]


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


def find_skill(registry: Registry, ref: str) -> Skill:
    try:
        name, version = split_ref(ref)
    except Invalid as error:
        raise HTTPException(422, scrub_text(str(error))) from None
    if skill := registry.get(name, version):
        return skill
    raise HTTPException(404, scrub_text(f"{ref} is not registered"))


def _refusal(error: Invalid) -> Response:
    return reply({"detail": scrub_text(str(error)), "field": scrub_text(error.field)}, 422)


def _register(registry: Registry, caller: Principal, body: bytes) -> Response:
    try:
        skill = contract.read(body, registry.get)
    except Invalid as error:
        return _refusal(error)
    if caller.role != "admin" and not registry.get(skill.name, skill.version):
        raise HTTPException(403, f"{skill.ref} is not registered, and registering needs an admin key")
    stored, is_new = registry.add(skill)
    if changes := diff(stored, skill).changes:
        paths = ", ".join(dict.fromkeys(change.path for change in changes[:5]))
        detail = f"{skill.ref} exists with other content ({paths}). A version never changes: give this a new one"
        return reply({"detail": detail, "field": "version"}, 409)
    return reply(stored, 201 if is_new else 200)


def router(engine: Engine, registry: Registry, declarations: Declarations) -> APIRouter:
    routes = APIRouter(tags=["Skills"])
    registered = returns(Skill, 201) | returns(Skill)

    @routes.post("/api/skills", status_code=201, responses=registered, openapi_extra=_FILE)
    def register_skill(caller: Admin, body: Body) -> Response:
        """From YAML, JSON or a SKILL.md. 200 for the same content again, and 409 for other content."""
        return _register(registry, caller, body)

    @routes.post(f"{sender.PREFIX}/skills", status_code=201, responses=registered, openapi_extra=_FILE)
    def declare_skill(caller: Caller, body: Body) -> Response:
        """Any sender may check its contract against the registered one. Only an admin key registers a new one."""
        return _register(registry, caller, body)

    @routes.post("/api/skills/preview", responses=returns(SkillImpact), openapi_extra=_FILE)
    def preview_skill(caller: Admin, body: Body) -> Response:
        """What this version would break, and for whom. Nothing is registered."""
        try:
            skill = contract.read(body, registry.get)
        except Invalid as error:
            return _refusal(error)
        used = usage.select(engine, skill.name, None, caller.apps)
        return reply(impact(skill, registry.all(), used, declarations.select(skill.name, caller.apps)))

    @routes.get("/api/skills", responses=returns(SkillList))
    def list_skills(
        q: Annotated[str, Query(max_length=1000, description="Words in `name@version` or the description.")] = "",
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
        cursor: str | None = None,
    ) -> Response:
        """By name, and the highest version first."""
        skills = registry.all()
        for word in set(q.casefold().split()):
            skills = [skill for skill in skills if word in f"{skill.ref} {skill.description}".casefold()]
        shown, following = page(skills, lambda skill: skill.ref, cursor, limit)
        summaries = [SkillSummary(s.name, s.version, s.description, s.kind, s.created_at) for s in shown]
        return reply(SkillList(summaries, following))

    @routes.get(sender.PREFIX + "/skills/{ref}", responses=returns(Skill))
    @routes.get("/api/skills/{ref}", responses=returns(Skill))
    def get_skill(ref: str) -> Response:
        """`ref` is `name@version`."""
        return reply(find_skill(registry, ref))

    @routes.get("/api/skills/{ref}/schema", responses=returns(SkillSchemas))
    def get_skill_schema(ref: str) -> Response:
        skill = find_skill(registry, ref)
        return reply(SkillSchemas(json_schema(skill.inputs), json_schema(skill.outputs)))

    @routes.get("/api/skills/{ref}/diff/{other}", responses=returns(SkillDiff))
    def diff_skills(ref: str, other: str) -> Response:
        """What changes for a caller that moves from `ref` to `other`, which is a version or `name@version`."""
        old = find_skill(registry, ref)
        return reply(diff(old, find_skill(registry, other if "@" in other else f"{old.name}@{other}")))

    @routes.get("/api/skills/{ref}/graph", responses=returns(SkillGraph))
    def get_skill_graph(ref: str) -> Response:
        return reply(graph(find_skill(registry, ref), registry.all()))

    return routes
