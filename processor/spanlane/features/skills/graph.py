"""What a skill depends on and what depends on it, however indirectly."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct, field

from spanlane.features.skills.model import Dependencies, Skill


class SkillNode(Struct):
    id: str
    kind: str
    name: str
    missing: bool


class SkillEdge(Struct):
    source: str = field(name="from")
    to: str
    cycle: bool


class SkillGraph(Struct):
    nodes: list[SkillNode]
    edges: list[SkillEdge]


def graph(root: Skill, everything: Iterable[Skill]) -> SkillGraph:
    """A skill's id is its reference, and any other is `kind:name`. The root is the first node."""
    skills = {skill.ref: skill for skill in everything}
    needs: dict[str, list[str]] = defaultdict(list, {ref: skill.dependencies.skills for ref, skill in skills.items()})
    users = defaultdict(list)
    for ref, needed in needs.items():
        for other in needed:
            users[other].append(ref)
    below = _finishing_order(root.ref, needs.__getitem__, set())
    refs = dict.fromkeys([*reversed(below), *_finishing_order(root.ref, users.__getitem__, set())])
    nodes = {ref: SkillNode(ref, "skill", ref, ref not in skills) for ref in refs}

    # Kosaraju's algorithm: an edge is on a cycle when both of its ends are in one component.
    seen: set[str] = set()
    order = [done for ref in refs for done in _finishing_order(ref, needs.__getitem__, seen)]
    seen = set()
    component = {
        member: ref
        for ref in reversed(order)
        for member in _finishing_order(ref, lambda one: filter(refs.__contains__, users[one]), seen)
    }
    edges = [SkillEdge(ref, to, component[ref] == component[to]) for ref in refs for to in needs[ref] if to in refs]

    for ref in filter(skills.__contains__, reversed(below)):
        for plural in Dependencies.__struct_fields__:
            if (kind := plural.removesuffix("s")) != "skill":
                for name in getattr(skills[ref].dependencies, plural):
                    nodes[f"{kind}:{name}"] = SkillNode(f"{kind}:{name}", kind, name, False)
                    edges.append(SkillEdge(ref, f"{kind}:{name}", False))
    return SkillGraph(list(nodes.values()), edges)


def _finishing_order(start: str, following: Callable[[str], Iterable[str]], seen: set[str]) -> list[str]:
    """A depth-first walk of what has not been seen, without recursion, as a chain may be of any length."""
    if start in seen:
        return []
    seen.add(start)
    finished, stack = [], [(start, iter(following(start)))]
    while stack:
        if (step := next((ref for ref in stack[-1][1] if ref not in seen), None)) is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(step)
            stack.append((step, iter(following(step))))
    return finished
