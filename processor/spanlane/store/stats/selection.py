"""Which runs an aggregate covers, and how a field of the filter language divides them."""

from typing import NamedTuple

from spanlane.store import ids
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.filter_fields import Field, FilterError
from spanlane.store.filter_language import write_term
from spanlane.store.filter_sql import SCORES
from spanlane.store.run_filters import LATEST, Apps, latest_among, passing

NO_GROUP = "char(255)"
"""The key of a run that counts in the totals, and in no group. It is not UTF-8, so no real key can equal it."""
SCORED = latest_among(f"cityHash64(id) IN (SELECT cityHash64(run_id) FROM {SCORES})")
"""The runs that have a score, and now and then another whose id has the same hash."""


class Selection(NamedTuple):
    """A condition from `run_filters.passing`."""

    where: str
    params: Params

    def runs(self, condition: str = "1") -> str:
        return f"(SELECT * FROM {LATEST} WHERE {self.where} AND {condition})"

    def scored_runs(self) -> str:
        return f"(SELECT * FROM {SCORED} WHERE {self.where})"


def matching(engine: Engine, text: str, apps: Apps) -> Selection:
    """Select the runs that match a filter, among those that a caller of these apps sees."""
    return Selection(*passing(ids.in_filters(engine, {"filter": text}, apps), apps))


class Grouping(NamedTuple):
    """What follows a table of runs to give each a row for each of its keys. The key of a run with none is empty."""

    join: str
    key: str
    is_first: str = "materialize(1)"
    """The condition for one row of each run."""


def grouping(field: Field) -> Grouping:
    """Its SQL needs the field's `params`."""
    if field.type == "time":
        raise FilterError(f"Runs can't be grouped by {field.name}. Use every, such as every=1h, for a series.")
    if field.type in ("text", "number"):
        return Grouping("", f"CAST(ifNull(toString({field.sql}), ''), 'String')")
    join, keys = _score_keys(field) if field.type == "score" else ("", f"CAST({field.sql}, 'Array(String)')")
    join += f" LEFT ARRAY JOIN {keys} AS each_key, arrayEnumerate({keys}) AS nth"
    return Grouping(join, "each_key", "nth <= 1")


def term_for(field: Field, key: str) -> str:
    return write_term(field.name, key) if key else write_term(field.name, None, negated=True)


def _score_keys(field: Field) -> tuple[str, str]:
    """`score` has the names of a run's scores, and `score.NAME` that score's labels and values."""
    key, where = "toString(name)", "1"
    if field.key:
        stated = "arrayFilter(each -> each != '', [ifNull(toString(label), ''), ifNull(toString(value), '')])"
        key, where = f"arrayJoin(if(empty({stated}), [{NO_GROUP}], {stated}))", f"name = {field.key_sql}"
    join = (
        f"LEFT JOIN (SELECT run_id, groupArray((toString(tenant), {key})) AS scored FROM {SCORES} FINAL "
        f"WHERE {where} GROUP BY run_id) AS keyed ON keyed.run_id = chosen.id"
    )
    return join, "arrayDistinct(arrayMap(each -> each.2, arrayFilter(each -> has(tenants, each.1), scored)))"
