"""A data folder and a backup of each released format still open, and released migrations stay as they were."""

import json
import subprocess
import sys
import tarfile

import pytest
from furnish import ADMIN_KEY, RUN, check_furnished
from make_format_fixture import FORMATS, migration_hashes
from serving import Server, eventually
from spans import send, span

RELEASED = (1,)
pytestmark = pytest.mark.parametrize("version", RELEASED)


def check_refreshed_path(server):
    eventually(lambda: server.sql(f"SELECT path FROM runs WHERE id = '{RUN}'") == [{"path": ["agent:triage"]}])


def test_released_migrations_never_change(version):
    released = json.loads((FORMATS / f"version_{version}.json").read_text())
    assert migration_hashes(version) == released, "Add a format version instead: see docs/internals/architecture.md"


def test_its_data_folder_opens_and_goes_on(version, tmp_path):
    with tarfile.open(FORMATS / f"version_{version}.tar.xz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4.
        tar.extractall(tmp_path)
    keys = json.loads((tmp_path / "data" / "keys.json").read_text())
    with Server(tmp_path / "data", key=ADMIN_KEY) as server:
        check_furnished(server, keys)
        check_refreshed_path(server)
        [test] = server.get("/api/skills/repeat@1.0.0/tests")["tests"]
        assert (test["passed"], test["output"]) == (True, {"text": "aa"})
        server.http.post("/api/rebuild").raise_for_status()
        check_furnished(server, keys)
        send(server, [span(RUN, 4, 1)], app="shop")
        server.settle()
        assert server.sql(f"SELECT span_count FROM runs WHERE id = '{RUN}'") == [{"span_count": 4}]


def test_its_backup_is_restored_and_refreshed(version, tmp_path):
    """The file is what that release's `spanlane backup` wrote of the data folder beside it, so it has the same keys."""
    with tarfile.open(FORMATS / f"version_{version}.tar.xz") as tar:
        keys = json.load(tar.extractfile("data/keys.json"))
    restore = ["restore", FORMATS / f"version_{version}.backup", "--data", tmp_path / "data"]
    subprocess.run([sys.executable, "-m", "spanlane", *restore], check=True)
    with Server(tmp_path / "data", key=ADMIN_KEY) as server:
        check_furnished(server, keys)
        eventually(lambda: server.metric("spanlane_refresh_remaining_runs") == 0)
        assert server.sql(f"SELECT cost_source FROM runs WHERE id = '{RUN}'") == [{"cost_source": "estimated"}]
        check_refreshed_path(server)
        check_furnished(server, keys)
