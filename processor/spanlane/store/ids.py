"""Find the form in which a session's or a user's id was stored, since scrubbing may have changed it."""

from typing import Literal

from spanlane.scrub.ids import stored_forms
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_language import Term
from spanlane.store.records import rows
from spanlane.store.run_filters import Apps, terms_of, visible_to
from spanlane.store.schema import RUNS

Column = Literal["session_id", "user_id"]
_COLUMNS: tuple[Column, ...] = ("session_id", "user_id")


def as_stored(engine: Engine, column: Column, given: str, apps: Apps) -> str:
    """The first of its forms that a visible run has, or else today's."""
    forms = stored_forms(given)
    if len(forms) == 1:
        return forms[0]
    visible, params = visible_to(apps)
    sql = f"SELECT DISTINCT {column} FROM {RUNS} WHERE {visible} AND {column} IN {{forms:Array(String)}}"
    found = {form for (form,) in rows(engine.query(sql, params | {"forms": forms}))}
    return next((form for form in forms if form in found), forms[0])


def _term_as_stored(engine: Engine, term: Term, apps: Apps) -> Term:
    for column in _COLUMNS:
        if term.field and term.field.sql == column and term.operator == ":":
            return term._replace(value=as_stored(engine, column, term.value, apps))
    return term


def in_filters(engine: Engine, filters: dict[str, str | int], apps: Apps) -> dict[str, str | int]:
    """These filters, with their ids as they were stored."""
    terms = terms_of(filters)
    stored = [_term_as_stored(engine, term, apps) for term in terms]
    if stored != terms:
        filters = filters | {"filter": " ".join(map(str, stored))}
    return filters | {name: as_stored(engine, name, str(filters[name]), apps) for name in _COLUMNS if name in filters}
