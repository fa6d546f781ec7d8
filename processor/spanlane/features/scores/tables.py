"""The table of scores."""

from spanlane.features.scores.table import SCORES, delete_loose_records
from spanlane.store.tables import RunTable

TABLES = (RunTable(SCORES, precedes_records=True, erase_linked=delete_loose_records),)
