"""Write tests/formats/version_N.tar.xz, a data folder of today's format, and the hashes of its migrations.

    PYTHONPATH=tests/server python tests/support/make_format_fixture.py

Run it once for each version. A released archive is never made again.
"""

import hashlib
import json
import os
import sys
import tarfile
import tempfile
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from furnish import ADMIN_KEY, furnish
from serving import Server, eventually
from spanlane.features.forward import ledger
from spanlane.features.problems.turns import Turns
from spanlane.store import schema
from spanlane.store.engines.embedded import EmbeddedEngine
from test_skill_tests import OTHERS, REPEAT, one, running_app

FORMATS = Path(__file__).parents[1] / "formats"


def migration_hashes(version):
    paths = sorted(files("spanlane.store").joinpath("sql").glob(f"migration_{version}[._]*"))
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def fill(data, cache):
    with Server(data, key=ADMIN_KEY) as server:
        keys = furnish(server)
        for skill in (REPEAT | {"dependencies": {}}, *OTHERS):
            server.http.post("/api/skills", json=skill | {"version": "1.0.0"}).raise_for_status()
        with running_app(server, "lab", "staging", cache):
            assert one(server, input={"text": "a"})["passed"]
        eventually(lambda: server.get("/api/skills/repeat@1.0.0/tests")["tests"])
    with closing(EmbeddedEngine(data)) as engine:
        # What only forwarding and a shared store write. The tester's row would expire an hour after `seen`.
        ledger.save(engine, 1, 2, 3)
        ledger.keep_receipts(engine, [4])
        engine.execute("INSERT INTO spanlane_store.skill_testers VALUES ('lab', 'tester', '', true, '2100-01-01')")
        engine.execute("INSERT INTO spanlane_store.refreshers VALUES (1, 1, '2100-01-01')")
        # What only resolving a problem and notifying write.
        engine.execute("INSERT INTO spanlane_store.problem_states VALUES ('0123456789ab', 'lab', 'ignored', now(), '')")
        Turns(engine).begin()
        # What only signing out writes.
        engine.execute("INSERT INTO spanlane_store.skill_declarations VALUES ('a', '1.0.0', 'lab', '', '2100-01-01')")
        engine.execute("INSERT INTO spanlane_store.sign_outs VALUES ('ended', '2100-01-01')")
        # What only a long conversation writes.
        engine.execute("INSERT INTO spanlane_store.pieces (trace_id, id, text) VALUES (repeat('f', 32), 1, 'a')")
        # What only an upgrade writes.
        facts = "trace_id, tenant, service, start, span_id, fingerprint, batch, normalizer, facts"
        a_record = f"SELECT {facts} FROM spanlane_store.records LIMIT 1"
        engine.execute(f"INSERT INTO spanlane_store.refreshed_facts ({facts}) {a_record}")
        for table in engine.query("SHOW TABLES FROM spanlane_store")[0].to_pylist():
            engine.execute(f"OPTIMIZE TABLE spanlane_store.{table} FINAL")
            text = str(engine.query(f"SELECT * FROM spanlane_store.{table}").to_pylist())
            assert text != "[]", f"{table} needs a row"
            assert not names_this_machine(text.encode(), data), table
    (data / "keys.json").write_text(json.dumps(keys))


def names_this_machine(content, data):
    return any(os.fsencode(path) in content for path in (data.parent, FORMATS.resolve().parents[1], sys.prefix))


def anonymous(member):
    assert not member.linkname.startswith("/"), member.name
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    archive = FORMATS / f"version_{schema.VERSION}.tar.xz"
    if archive.exists():
        sys.exit(f"{archive.name} exists. Delete it first, but only if that version was never released.")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        fill(data, Path(folder, "cache"))
        for path in data.rglob("*"):
            assert not (path.is_file() and names_this_machine(path.read_bytes(), data)), path
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(data, "data", filter=anonymous)
    hashes = json.dumps(migration_hashes(schema.VERSION), indent=2)
    (FORMATS / f"version_{schema.VERSION}.json").write_text(hashes + "\n")


if __name__ == "__main__":
    main()
