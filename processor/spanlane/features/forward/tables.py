"""The tables that say how far forwarding has come, and which runs Langfuse took. A receipt is only a hash."""

from spanlane.store.tables import Table

FORWARDING = "spanlane_store.forwarding"
RECEIPTS = "spanlane_store.receipts"

TABLES = (Table(FORWARDING), Table(RECEIPTS))
