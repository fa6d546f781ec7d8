"""Every table of the schema is declared, so that erasure, retention and backup can't overlook one."""

import re

from spanlane.features.tables import ALL_TABLES
from spanlane.store import schema


def test_each_table_of_the_schema_is_declared_exactly_once():
    made = set()
    for version in range(1, schema.VERSION + 1):
        sql = ";\n".join(schema.statements(f"migration_{version}"))
        made.update(re.findall(r"CREATE TABLE (?:IF NOT EXISTS )?([\w.]+)", sql))
    declared = sorted(table.name for table in ALL_TABLES)
    assert declared == sorted(made), "Declare each table in its feature's tables.py, listed in features/tables.py."
