"""The table of erased users and sessions. The tombstones of runs belong to the store."""

from spanlane.store.tables import Table

WATCHED = "spanlane_store.erased_subjects"

TABLES = (Table(WATCHED),)
