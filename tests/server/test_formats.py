"""A data folder of every released format version still opens, and the migrations that made it stay as they were."""

import json
import tarfile

import pytest
from furnish import ADMIN_KEY, RUN, check_furnished
from make_format_fixture import FORMATS, migration_hashes
from serving import Server
from spans import send, span

RELEASED = (1,)
pytestmark = pytest.mark.parametrize("version", RELEASED)


def test_released_migrations_never_change(version):
    released = json.loads((FORMATS / f"version_{version}.json").read_text())
    assert migration_hashes(version) == released, "Add a format version instead: see docs/architecture.md"


def test_its_data_folder_opens_and_goes_on(version, tmp_path):
    with tarfile.open(FORMATS / f"version_{version}.tar.xz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4.
        tar.extractall(tmp_path)
    keys = json.loads((tmp_path / "data" / "keys.json").read_text())
    with Server(tmp_path / "data", key=ADMIN_KEY) as server:
        check_furnished(server, keys)
        [test] = server.get("/api/skills/repeat@1.0.0/tests")["tests"]
        assert (test["passed"], test["output"]) == (True, {"text": "aa"})
        server.http.post("/api/rebuild").raise_for_status()
        check_furnished(server, keys)
        send(server, [span(RUN, 4, 1)], app="shop")
        server.settle()
        assert server.sql(f"SELECT span_count FROM runs WHERE id = '{RUN}'") == [{"span_count": 4}]
