"""The architecture page lists every lock, in the order in which the code takes them."""

import ast
import re
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
import spanlane
from serving import eventually
from spanlane.common.settings import Settings
from spanlane.features.handlers import commands
from spanlane.ingest.prepare import prepare
from spanlane.pipeline import Pipeline
from spans import agent, as_json, llm, new_id, request, span

PAGE = Path(__file__).parents[2] / "docs/internals/architecture.md"
KINDS = ("Lock", "RLock", "Condition")


def documented():
    """Each lock's rank, which is the number of its item in the page's list."""
    section = re.search(r"^#+ Locks\n(.*?)(?=^#|\Z)", PAGE.read_text(), re.M | re.S)[1]
    items = re.findall(r"^(\d+)\. (.*(?:\n {3}.*)*)", section, re.M)
    return {name: int(rank) for rank, item in items for name in re.findall(r"`(\w+\.\w+)`", item)}


@pytest.fixture(scope="module")
def declared():
    """The name of each lock that the source assigns, by the file and line where it is made."""
    found = {}
    for path in Path(spanlane.__file__).parent.rglob("*.py"):
        if "threading" not in (source := path.read_text()):
            continue
        for top in ast.parse(source).body:
            for node in ast.walk(top):
                if isinstance(node, ast.Assign) and ast.unparse(node.value) in [f"threading.{k}()" for k in KINDS]:
                    owner = top.name if isinstance(top, ast.ClassDef) else path.stem
                    found[str(path), node.lineno] = f"{owner}.{ast.unparse(node.targets[0]).removeprefix('self.')}"
    return found


class Traced:
    """A lock that notes which others its thread holds when it is taken."""

    def __init__(self, lock, name, held, nestings):
        self._lock, self._name, self._held, self._nestings = lock, name, held, nestings

    def __enter__(self):
        held = vars(self._held).setdefault("names", [])
        if self._name not in held:
            self._nestings.update((outer, self._name) for outer in held)
        held.append(self._name)
        return self._lock.__enter__()

    def __exit__(self, *error):
        self._held.names.remove(self._name)
        return self._lock.__exit__(*error)

    def __getattr__(self, name):
        return getattr(self._lock, name)


@pytest.fixture
def nestings(declared, monkeypatch):
    """Each pair of locks of which the second was taken while the first was held."""
    seen, held = set(), threading.local()

    def tracing(make):
        def made(*args):
            caller = sys._getframe(1)
            name = declared.get((caller.f_code.co_filename, caller.f_lineno))
            return Traced(make(*args), name, held, seen) if name else make(*args)

        return made

    for kind in KINDS:
        monkeypatch.setattr(threading, kind, tracing(getattr(threading, kind)))
    return seen


def test_the_page_lists_exactly_the_locks_in_the_source(declared):
    assert set(documented()) == set(declared.values())


def test_locks_are_taken_in_the_order_on_the_page(tmp_path, store_flags, nestings):
    def store(user, steps):
        run = new_id()
        root = agent(run, 1, None, "a", attributes={"user.id": user, "session.id": new_id()})
        spans = [root, llm(run, 2, 1), *(span(run, n, 1) for n in range(3, steps))]
        pipeline.writer.submit(prepare(as_json(request(spans)), "traces", True, "")[0]).result()
        return run

    clickhouse = store_flags[1] if store_flags else None
    with closing(Pipeline(Settings(data=tmp_path / "data", clickhouse=clickhouse))) as pipeline:
        assert pipeline.reader.run(store("ada", 1100), None)
        assert pipeline.eraser.erase("user", ["ada"], None).run_ids
        store("ada", 3)
        kept = store("bob", 3)
        pipeline.handler_rules.obey("shop", commands.parse("on", None))
        pipeline.keys.create("admin", None, "a key")
        pipeline.skill_tests.deliver()
        pipeline.deriver.rebuild()
        pipeline.scores.rebuild()
    with closing(Pipeline(Settings(data=tmp_path / "data", clickhouse=clickhouse, retention_days=1e-6))) as pipeline:
        eventually(lambda: not pipeline.reader.run(kept, None))

    assert {("Eraser._sweeping", "Deriver.lock"), ("Remover._rewriting", "Deriver.lock")} <= nestings
    rank = documented()
    assert not {(outer, inner) for outer, inner in nestings if rank[outer] >= rank[inner]}
