"""The tables of API keys and of ended sign-ins."""

from spanlane.store.tables import Table

KEYS = "spanlane_store.keys"
SIGN_OUTS = "spanlane_store.sign_outs"

TABLES = (Table(KEYS), Table(SIGN_OUTS))
