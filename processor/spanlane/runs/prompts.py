"""The version of each agent's prompt: the one that the sender states, or else one derived from its content."""

from collections import defaultdict

from xxhash import xxh3_64_hexdigest

from spanlane.normalize.model import LLM, Facts
from spanlane.runs.tree import Tree

_ID_LENGTH = 10


def prompt_versions(tree: Tree) -> dict[str, str]:
    """Model calls outside any agent are filed under their service's name."""
    calls: defaultdict[str, list[Facts]] = defaultdict(list)
    turns: dict[str, Facts] = {}
    for node in tree.timeline:
        if node.kind == LLM:
            name = node.owner.label if node.owner else node.facts.service
            calls[name].append(node.facts)
            if node.owner and not node.owner.spanless:
                turns.setdefault(name, node.owner.node.facts)
    versions = {name: _version(name, own, turns.get(name)) for name, own in calls.items()}
    return {name: version for name, version in versions.items() if version}


def recorded_parts(call: Facts) -> tuple[bool, bool, bool]:
    return call.prompt_version is not None, call.system_hash is not None, call.tools_hash is not None


def _version(agent: str, calls: list[Facts], turn: Facts | None) -> str | None:
    # This is the first of the calls that record the most. Later ones may add or withdraw tools.
    call = max(calls, key=recorded_parts) if len(calls) > 1 else calls[0]
    if stated := call.prompt_version or (turn and turn.prompt_version):
        return agent + stated if stated.startswith("@") else stated
    tools = call.tools_hash or (turn.tools_hash if turn else None)
    # Where no content is recorded, the same tools are no evidence of the same prompt.
    if call.system_hash is None and (tools is None or call.input is None):
        return None
    return xxh3_64_hexdigest(f"{agent} {call.system_hash} {tools}".encode())[:_ID_LENGTH]
