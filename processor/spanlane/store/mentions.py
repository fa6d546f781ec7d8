"""Search stored records for the users and sessions that they name, in any convention."""

from collections.abc import Collection
from typing import NamedTuple

from spanlane.normalize import mapping
from spanlane.normalize.convention import POINTER
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.record import NO_TRACE
from spanlane.store import piece_sql
from spanlane.store.engines import wire
from spanlane.store.engines.engine import Engine
from spanlane.store.mapped_ids import mapped_ids
from spanlane.store.records import rows
from spanlane.store.schema import RECORDS

USER, SESSION = "user", "session"

_LANGFUSE_USERS = ("langfuse.observation.metadata.user_id", "langfuse.trace.metadata.user_id")
METADATA, METADATA_USER = "metadata", "user_id"
"""OpenInference sends as one JSON object the metadata that other conventions spread over attributes."""
_SMALL_BLOCKS = "SETTINGS max_threads = 2, max_block_size = 2048"
"""These queries read every attribute, prompts included."""


class LooseLog(NamedTuple):
    """A log record with no trace id."""

    tenant: str
    service: str
    start: int
    fingerprint: int


def key_kinds() -> dict[str, str]:
    """The keys that name a user or a session wherever they stand."""
    own = mapping.current()
    ours = [each for each in CONVENTIONS if each is not own]
    # A key without a namespace means a session only under one library, whose records have it in their facts.
    kinds = {key: kind for kind in (USER, SESSION) for each in ours for key in getattr(each.fields, kind) if "." in key}
    kinds |= dict.fromkeys(_LANGFUSE_USERS, USER)
    if own and not (own.markers or own.scopes):
        kinds |= dict.fromkeys(own.fields.session, SESSION) | dict.fromkeys(own.fields.user, USER)
    return kinds


def _ids(kind: str) -> str:
    """SQL for the ids of this kind that a record names, in the form that `label` gives them."""
    keys = wire.param_text([key for key, meaning in key_kinds().items() if meaning == kind])

    def in_part(json: str) -> str:
        pairs = f"JSONExtractKeysAndValues({json}, 'attributes', 'String')"
        return f"arrayMap(pair -> pair.2, arrayFilter(pair -> has({keys}, pair.1), {pairs}))"

    def if_named(column: str) -> str:
        return f"if(multiSearchAny({column}, {keys}), {column}, '')"

    sources = [
        f"arrayFilter((text, key) -> has({keys}, key), mapValues(attributes), mapKeys(attributes))",
        in_part(if_named("toString(resource)")),
        f"arrayFlatten(arrayMap(event -> {in_part('event')}, JSONExtractArrayRaw({if_named('events')})))",
        f"[JSONExtractString(facts, '{kind}')]",
    ]
    if own := mapping.current():
        sources.append(mapped_ids(own, kind))
    if kind == USER:
        sources.append(f"[JSONExtractString(attributes['{METADATA}'], '{METADATA_USER}')]")
    unquoted = """if(startsWith(id, '"') AND isValidJSON(id), JSONExtractString(id), id)"""
    return f"arrayMap(id -> leftUTF8({unquoted}, 256), arrayConcat({', '.join(sources)}))"


def _records(engine: Engine, where: str) -> str:
    """One that is stored as pieces comes a second time, with the values that `_ids` reads made whole."""
    columns = "trace_id, tenant, service, start, fingerprint, resource, scope, facts"
    stored = f"SELECT {columns}, attributes, events FROM {RECORDS} WHERE {where}"
    if not piece_sql.are_kept(engine):
        return f"({stored})"
    mapped = [*own.fields.user, *own.fields.session] if (own := mapping.current()) else []
    keys = wire.param_text([*key_kinds(), METADATA, *mapped, *(key.partition(POINTER)[0] for key in mapped)])
    whole = piece_sql.whole_records(columns, f"{where} AND {piece_sql.IS_CUT}", f"has({keys}, toString(key))")
    return f"({stored} UNION ALL {whole})"


def search(engine: Engine, kind: str, ids: Collection[str]) -> tuple[list[str], list[LooseLog]]:
    """The traces that have a record which names one of these, and the log records outside any trace that do."""
    found = engine.query(
        f"SELECT trace_id, groupUniqArrayIf((toString(tenant), toString(service), start, fingerprint), "
        f"trace_id = '{NO_TRACE}') FROM {_records(engine, '1')} "
        f"WHERE arrayExists(each -> each IN {{ids:Array(String)}}, {_ids(kind)}) GROUP BY trace_id {_SMALL_BLOCKS}",
        {"ids": sorted(ids)},
    )
    traces = dict(rows(found))
    loose = [LooseLog(*each.values()) for each in traces.pop(NO_TRACE, ())]
    return sorted(traces), loose


class Mentioned(NamedTuple):
    """The ids that one tenant's service names in a trace. Some may be empty."""

    trace_id: str
    tenant: str
    service: str
    users: list[str]
    sessions: list[str]


def in_traces(engine: Engine, trace_ids: list[str]) -> list[Mentioned]:
    found = engine.query(
        f"SELECT trace_id, tenant, service, groupUniqArrayArray({_ids(USER)}), groupUniqArrayArray({_ids(SESSION)}) "
        f"FROM {_records(engine, 'trace_id IN {ids:Array(String)}')} "
        f"GROUP BY trace_id, tenant, service {_SMALL_BLOCKS}",
        {"ids": trace_ids},
    )
    return [Mentioned(*row) for row in rows(found)]
