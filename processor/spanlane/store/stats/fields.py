"""What a filter could name next: the fields that some runs have, and the values of one."""

from msgspec import Struct

from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FIELDS, Field, field_named
from spanlane.store.filter_language import write_term
from spanlane.store.filter_sql import SCORES
from spanlane.store.records import rows
from spanlane.store.stats.selection import NO_GROUP, Selection, grouping, term_for


class FieldName(Struct):
    name: str
    """As a filter writes it, with quotes around a key that needs them."""
    kind: str
    about: str


class FieldValue(Struct):
    value: str
    runs: int
    term: str
    title: str | None = None
    """For a problem, its title."""


def names(engine: Engine, selection: Selection, prefix: str, limit: int) -> list[FieldName]:
    """The fixed fields, then up to `limit` each of these runs' commonest metadata keys and scores."""
    fields = [field for name, field in FIELDS.items() if "." not in name and name.startswith(prefix.lower())]
    scored = selection.runs(f"id IN (SELECT run_id FROM {SCORES})")
    sources = {
        "meta.": f"SELECT arrayJoin(mapKeys(metadata)) AS key FROM {selection.runs()}",
        "score.": f"SELECT name AS key FROM {SCORES} WHERE (run_id, toString(tenant)) IN "
        f"(SELECT id, toString(arrayJoin(tenants)) FROM {scored})",
    }
    for head, source in sources.items():
        if head.startswith(prefix[: len(head)].lower()):
            table = engine.query(
                f"SELECT toString(key) FROM ({source}) GROUP BY key HAVING key != '' AND {_begins('key')} "
                f"ORDER BY count() DESC, key LIMIT {limit:d}",
                {**selection.params, "prefix": prefix[len(head) :].removeprefix('"')},
            )
            fields += [field_named(head + key) for (key,) in rows(table)]
    return [FieldName(write_term(field.name, None).removesuffix(":*"), _kind(field), field.help) for field in fields]


def values(engine: Engine, selection: Selection, field: Field, prefix: str, limit: int) -> list[FieldValue]:
    """Its commonest values among these runs."""
    if field.type == "time":
        return []
    by = grouping(field)
    table = engine.query(
        f"SELECT {by.key} AS group_key, count() AS total FROM {selection.runs()} AS chosen {by.join} "
        f"WHERE group_key NOT IN ('', {NO_GROUP}) GROUP BY group_key HAVING {_begins('group_key')} "
        f"ORDER BY total DESC, group_key LIMIT {limit:d}",
        {**selection.params, **field.params, "prefix": prefix},
    )
    return [FieldValue(value, runs, term_for(field, value)) for value, runs in rows(table)]


def _begins(column: str) -> str:
    return f"startsWith(lowerUTF8({column}), lowerUTF8({{prefix:String}}))"


def _kind(field: Field) -> str:
    if field.is_numeric:
        return "number"
    return "time" if field.type == "time" else "text"
