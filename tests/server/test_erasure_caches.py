"""An erasure also empties the caches that hold text by its content."""

import gc
import random
import sys
from contextlib import closing
from types import FunctionType, ModuleType

import pytest
from spanlane.common.settings import Settings
from spanlane.pipeline import Pipeline
from spans import log, new_id, span
from test_pieces import conversation, store


def holds(root, marker, seen):
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | bytes):
            if (marker if isinstance(value, str) else marker.encode()) in value:
                return True
        elif id(value) not in seen and not isinstance(value, ModuleType | FunctionType | type):
            seen.add(id(value))
            # The collector leaves out a dict's keys if they are all text.
            waiting += gc.get_referents(value) + (list(value) if isinstance(value, dict) else [])
    return False


def holders(marker):
    """The product's globals from which the marker can be reached, whatever kind of cache they are."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("spanlane.")]
    seen = set()
    return {name for module in modules for name, value in list(vars(module).items()) if holds(value, marker, seen)}


@pytest.fixture
def pipeline(tmp_path):
    with closing(Pipeline(Settings(data=tmp_path / "data"))) as running:
        yield running


def test_no_cache_keeps_the_text_of_an_erased_run(pipeline):
    run, marker = new_id(), "zebracrossing"
    spans, logs, _ = conversation(random.Random(1), run, marker)
    failed = span(run, 50, attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"})
    failed["status"] = {"code": 2, "message": f"cannot find {marker} anywhere"}
    store(pipeline, [*spans, failed])
    store(pipeline, logs, "logs")
    pipeline.deriver.refresh([run])
    assert holders(marker) >= {"_long_cache", "_statuses", "_key_lines", "_masked_lines"}
    pipeline.eraser.erase_run(run, None)
    assert not holders(marker)


def test_no_cache_keeps_the_text_of_an_erased_log_record_without_a_trace(pipeline):
    marker = "pelicancrossing"
    loose = log("", 1, "gen_ai.user.message", f"I am {marker}", {"user.id": "ada"})
    for _ in range(2):  # An attribute is cached when it comes again.
        store(pipeline, [loose], "logs")
    assert holders(marker)
    assert pipeline.eraser.erase("user", ["ada"], None).logs
    assert not holders(marker)
