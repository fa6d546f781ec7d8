"""Every table of the schema. A feature that has tables declares them in its own `tables.py`, and is listed here."""

from spanlane.access import tables as access
from spanlane.features.erasure import tables as erasure
from spanlane.features.forward import tables as forward
from spanlane.features.handlers import tables as handlers
from spanlane.features.problems import tables as problems
from spanlane.features.scores import tables as scores
from spanlane.features.skills import tables as skills
from spanlane.store import tables as core

ALL_TABLES: tuple[core.Table, ...] = (
    *core.TABLES,
    *access.TABLES,
    *scores.TABLES,
    *handlers.TABLES,
    *skills.TABLES,
    *erasure.TABLES,
    *forward.TABLES,
    *problems.TABLES,
)
