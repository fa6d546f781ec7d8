"""Terms of the filter that keep the badly scored runs."""

from collections.abc import Collection

from msgspec import Struct

from spanlane.features.scores.quality import BAD_LABELS, GOOD_LABELS, middle
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_language import write_term
from spanlane.store.filter_sql import SCORES
from spanlane.store.records import rows
from spanlane.store.stats.selection import Selection

_MOST_NAMES = 20


class BadScores(Struct):
    terms: list[str]
    """Such as `score.helpful<0.5` and `score.verdict:fail`, the commonest score first."""


def select(engine: Engine, selection: Selection, lower_is_better: Collection[str]) -> BadScores:
    """A score that has known labels is judged by them, and any other by the worse half of its scale."""
    bad, known = (", ".join(f"'{label}'" for label in labels) for labels in (BAD_LABELS, BAD_LABELS + GOOD_LABELS))
    table = engine.query(
        f"SELECT toString(name), groupUniqArrayIf(toString(label), lower(label) IN ({bad})), "
        f"countIf(lower(label) IN ({known})), min(value), max(value) FROM {SCORES} FINAL "
        f"WHERE (run_id, toString(tenant)) IN (SELECT id, toString(arrayJoin(tenants)) FROM {selection.scored_runs()}) "
        f"GROUP BY name HAVING name != '' ORDER BY count() DESC, name LIMIT {_MOST_NAMES}",
        selection.params,
    )
    terms = []
    for name, labels, labelled, least, greatest in rows(table):
        terms += [write_term(f"score.{name}", label) for label in sorted(labels)]
        if labelled or least is None:
            continue
        bound = middle(least, greatest)
        operator, is_met = (">", greatest > bound) if name in lower_is_better else ("<", least < bound)
        if is_met:
            terms.append(write_term(f"score.{name}", f"{bound:.12g}", operator))
    return BadScores(terms)
