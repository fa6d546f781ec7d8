"""Compile a filter's terms to conditions on a row of the runs table. Whatever a user wrote travels as a parameter."""

import struct
from typing import Any

from spanlane.runs.model import Instant
from spanlane.store import phrase
from spanlane.store.filter_fields import Field, parameter_name
from spanlane.store.filter_language import Term, moment, number
from spanlane.store.schema import RECORDS, RUNS

SCORES = "spanlane_store.scores"
_LAST_MICROSECOND = 2**63 // 1000
_SENDERS = """arrayConcat(
    arrayMap(each -> concat('tenant ', each), tenants), arrayMap(each -> concat('service ', each), services))"""
_SENDER = "toString(if(tenant = '', concat('service ', service), concat('tenant ', tenant)))"


def condition(term: Term, params: dict[str, Any], candidates: str = f"SELECT id FROM {RUNS}") -> str:
    """The term's condition, which is never null. Its parameters are added to `params`.

    Content is searched only in the runs whose ids the query `candidates` gives.
    """
    name = parameter_name(term.field and term.field.name, term.operator, term.value)
    if term.field is None:
        holds = _content(term.value, name, params, candidates)
    else:
        params.update(term.field.params)
        holds = _of_field(term.field, term, name, params)
    return f"NOT ({holds})" if term.negated else f"({holds})"


def _of_field(field: Field, term: Term, name: str, params: dict[str, Any]) -> str:
    if field.type == "time":
        params[name] = min(max(Instant.of(moment(term.value)) // 1000, 0), _LAST_MICROSECOND)
        return f"{field.sql} {'>=' if field.name == 'since' else '<'} fromUnixTimestamp64Micro({{{name}:Int64}})"
    if field.type == "score":
        return _score(field, term, name, params)
    if term.operator == "*":
        return f"{field.sql} IS NOT NULL" if field.type == "number" else f"ifNull(notEmpty({field.sql}), 0)"
    if field.type == "number":
        return _compared(field.sql, field, term, name, params)
    params[name], value = term.value, f"{{{name}:String}}"
    if field.matches:
        return field.matches.replace("{value}", value)
    return f"has({field.sql}, {value})" if field.type == "list" else f"ifNull({field.sql}, '') = {value}"


def _compared(sql: str, field: Field, term: Term, name: str, params: dict[str, Any]) -> str:
    # The number travels as its bits, because ClickHouse may read a decimal text one bit off.
    (params[f"{name}_bits"],) = struct.unpack("q", struct.pack("d", number(field, term.value)))
    operator = "=" if term.operator == ":" else term.operator
    return f"ifNull({sql} {operator} reinterpretAsFloat64({{{name}_bits:Int64}}), 0)"


def _score(field: Field, term: Term, name: str, params: dict[str, Any]) -> str:
    params[name], value = term.value, f"{{{name}:String}}"
    if not field.key:
        where = "1" if term.operator == "*" else f"name = {value}"
    else:
        ways = [f"ifNull(label = {value}, 0)"] if term.operator == ":" else []
        if number(field, term.value) is not None:
            ways.append(_compared("value", field, term, name, params))
        where = f"name = {field.key_sql} AND ({' OR '.join(ways) or 1})"
    scored = f"SELECT run_id, toString(tenant) FROM {SCORES} FINAL WHERE {where}"
    return f"arrayExists(part -> (id, toString(part)) IN ({scored}), tenants)"


def _content(text: str, name: str, params: dict[str, Any], candidates: str) -> str:
    likely, clues = phrase.likely(text, name)
    in_pieces, patterns = phrase.in_pieces(text, name, candidates)
    params.update(clues | patterns | {name: phrase.pattern(text)})
    found = f"""
        SELECT trace_id, {_SENDER} FROM (
            SELECT tenant, service, trace_id, name, message, events, attributes.values AS contents,
                {in_pieces} AS in_pieces
            FROM {RECORDS}
            PREWHERE trace_id IN ({candidates})
            WHERE in_pieces OR {likely} LIMIT 1e15
        ) WHERE in_pieces OR arrayExists(v -> match(v, {{{name}:String}}), {phrase.TEXTS})
        SETTINGS use_index_for_in_with_subqueries_max_values = 1000"""
    # The limit keeps the slow pattern from being tried before the quick clues.
    return f"arrayExists(sender -> (id, toString(sender)) IN ({found}), {_SENDERS})"
