"""Only `store` queries the records and runs tables, so that their layout can change in one folder."""

import ast
import re
from pathlib import Path

import pytest
import spanlane

PACKAGE = Path(spanlane.__file__).parent
# These name the tables or their subqueries, or take or give a piece of SQL about them.
SQL_NAMES = {"RECORDS", "RUNS", "LATEST", "ANY_GENERATION"}
SQL_FUNCTIONS = {"records.read", "records.of_run", "run_filters.visible_to", "run_filters.passing"}
TABLE = re.compile(r"spanlane_store\.(records|runs)\b")


def leaks(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("spanlane.store"):
            module = node.module.rpartition(".")[2]
            found |= {
                each.name for each in node.names if each.name in SQL_NAMES or f"{module}.{each.name}" in SQL_FUNCTIONS
            }
        elif isinstance(node, ast.Attribute) and (node.attr in SQL_NAMES or ast.unparse(node) in SQL_FUNCTIONS):
            found.add(ast.unparse(node))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found |= {match[0] for match in TABLE.finditer(node.value)}
    return found


def test_only_the_store_queries_records_and_runs():
    outside = [path for path in PACKAGE.rglob("*.py") if not path.is_relative_to(PACKAGE / "store")]
    assert outside
    assert {str(path): found for path in outside if (found := leaks(path.read_text()))} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from spanlane.store.schema import RECORDS as TABLE",
        "from spanlane.store.records import read",
        "f'SELECT 1 FROM {schema.RUNS}'",
        "records.read(engine, 'is_log', {})",
        "'SELECT 1 FROM spanlane_store.runs'",
    ],
)
def test_each_way_to_query_them_is_noticed(source):
    assert leaks(source)
