"""The table of API keys."""

from spanlane.store.tables import Table

KEYS = "spanlane_store.keys"

TABLES = (Table(KEYS),)
