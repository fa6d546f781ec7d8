"""The tables of problems' states and notices. They hold ids and times, and none of a run's text."""

from spanlane.store.problem_states import PROBLEM_STATES
from spanlane.store.tables import Table

PROBLEM_NOTICES = "spanlane_store.problem_notices"

TABLES = (Table(PROBLEM_STATES), Table(PROBLEM_NOTICES))
