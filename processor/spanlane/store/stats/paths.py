"""The map of what agents do, from their runs' paths."""

from collections import defaultdict

from msgspec import Struct

from spanlane.store.engines.engine import Engine
from spanlane.store.filter_language import write_term
from spanlane.store.records import rows
from spanlane.store.stats.selection import Selection

MAX_NODES, MAX_EDGES = 200, 500


class Taken(Struct, kw_only=True):
    term: str
    runs: int
    failed: int
    """How many of those runs failed, wherever they did."""


class MapNode(Taken, kw_only=True):
    id: str
    kind: str
    name: str
    starts: int
    ends: int


class MapEdge(Taken, kw_only=True):
    source: str
    target: str


class MapPath(Taken, kw_only=True):
    path: list[str]


class Map(Struct):
    runs: int
    nodes: list[MapNode]
    edges: list[MapEdge]
    paths: int
    """How many different paths there are."""
    common: list[MapPath]
    rare: list[MapPath]
    more: bool
    """The least used nodes or edges were left out."""


# Runs are first gathered by path. Each path then counts once towards every part of the answer that it has.
# A node counts the runs that `agent:` or `tool:` finds, even where a path leaves it out.
_PARTS = """arrayConcat(
    [('all', emptyArrayString())],
    if(empty(way), [], [('common', way), ('rare', way)]),
    arrayMap(name -> ('node', [concat('agent:', name)]), its_agents),
    arrayMap(name -> ('node', [concat('tool:', name)]), its_tools),
    arrayMap(edge -> ('edge', [edge.1, edge.2]), arrayDistinct(arrayZip(arrayPopBack(way), arrayPopFront(way))))
)"""


def select(engine: Engine, selection: Selection, limit: int) -> Map:
    by_path = (
        "SELECT CAST(any(path), 'Array(String)') AS way, CAST(any(agents), 'Array(String)') AS its_agents, "
        "CAST(any(tools), 'Array(String)') AS its_tools, count() AS taken, countIf(status = 'error') AS broke "
        f"FROM {selection.runs()} GROUP BY cityHash64(path, agents, tools)"
    )
    table = engine.query(
        "SELECT part.1 AS kind, part.2 AS names, sum(taken) AS total, sum(broke), "
        "uniqExactIf(cityHash64(way), kind = 'all' AND notEmpty(way)), "
        "sumIf(taken, way[1] = names[1]), sumIf(taken, way[-1] = names[1]) "
        f"FROM ({by_path}) ARRAY JOIN {_PARTS} AS part GROUP BY kind, names "
        "HAVING kind != 'node' OR max(has(way, names[1])) "
        f"ORDER BY if(kind = 'rare', 1, -1) * toInt64(total), sum(broke) DESC, names LIMIT {MAX_EDGES + 1} BY kind",
        selection.params,
    )
    runs, paths = 0, 0
    nodes: list[MapNode] = []
    edges: list[MapEdge] = []
    ways: dict[str, list[MapPath]] = defaultdict(list)
    for part, names, total, failed, different, starts, ends in rows(table):
        counts = {"runs": total, "failed": failed}
        if part == "all":
            runs, paths = total, different
        elif part == "node":
            kind, _, name = names[0].partition(":")
            term = write_term(kind, name)
            nodes.append(MapNode(id=names[0], kind=kind, name=name, starts=starts, ends=ends, term=term, **counts))
        elif part == "edge":
            edges.append(
                MapEdge(source=names[0], target=names[1], term=write_term("edge", " > ".join(names)), **counts)
            )
        else:
            ways[part].append(MapPath(path=names, term=write_term("path", " > ".join(names)), **counts))
    more = len(nodes) > MAX_NODES or len(edges) > MAX_EDGES
    shown = {node.id for node in nodes[:MAX_NODES]}
    edges = [edge for edge in edges[:MAX_EDGES] if {edge.source, edge.target} <= shown]
    common = ways["common"][:limit]
    rare = [way for way in ways["rare"][: 2 * limit] if way not in common][:limit]
    return Map(runs, nodes[:MAX_NODES], edges, paths, common, rare, more)
