"""chDB lets anyone read the system tables and a server doesn't, so the shipped grants are checked against the code."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from serving import stand_in
from spanlane.common.settings import Settings, StartupError
from spanlane.pipeline import Pipeline
from two_processes import round_robin

ROOT = Path(__file__).parents[2]
OPEN_TO_ALL = {"one", "databases", "tables", "columns", "settings", "functions", "formats", "time_zones"}
"""Among those that ClickHouse's `ContextAccess.cpp` exempts from `select_from_system_db_requires_grant`."""
EMBEDDED_ONLY = {"embedded.py", "disk_repair.py", "confinement.py"}


def tables_read(folder):
    files = [path for path in folder.rglob("*") if path.suffix in (".py", ".sql", ".json", ".yaml")]
    texts = [path.read_text() for path in files if path.name not in EMBEDDED_ONLY]
    return {name for text in texts for name in re.findall(r"(?i)\b(?:FROM|JOIN|IN)[\s\"'f]+system\.(\w+)", text)}


def granted(account):
    grants = ElementTree.parse(ROOT / "deploy/clickhouse-users.xml").findall(f"users/{account}/grants/query")
    return {found[1] for each in grants if (found := re.fullmatch(r"GRANT SELECT ON system\.(\w+)", each.text))}


def test_the_writer_is_granted_exactly_the_system_tables_that_the_server_reads():
    assert tables_read(ROOT / "processor/spanlane") - OPEN_TO_ALL == granted("spanlane")


def test_the_reader_is_granted_the_system_tables_that_dashboards_read():
    read = tables_read(ROOT / "dashboards") | tables_read(ROOT / "processor/spanlane/grafana")
    assert read - OPEN_TO_ALL == granted("spanlane_reader")


def test_a_missing_grant_stops_the_start_and_is_named(tmp_path):
    def refuse(_, body):
        return b"system.parts" in body and (500, b"Code: 497. DB::Exception: Not enough privileges. (ACCESS_DENIED)")

    with (
        stand_in(tmp_path) as clickhouse,
        round_robin(clickhouse.url, intercept=refuse) as url,
        pytest.raises(StartupError, match=r"GRANT SELECT ON system\.parts"),
    ):
        Pipeline(Settings(data=tmp_path, clickhouse=url))
