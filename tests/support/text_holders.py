"""Finds which of the product's globals hold a text, in this process or in one that was started with `watch`."""

import gc
import json
import sys
import threading
import time
from types import FunctionType, ModuleType

from serving import eventually


def _holds(root, marker, seen):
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
    return {name for module in modules for name, value in list(vars(module).items()) if _holds(value, marker, seen)}


def watch(folder):
    """Answer `ask` from a thread, so that the process can be looked into while it is idle."""

    def answer():
        while True:
            if (folder / "question").exists():
                (folder / "draft").write_text(json.dumps(sorted(holders((folder / "question").read_text()))))
                (folder / "question").unlink()
                (folder / "draft").rename(folder / "answer")
            time.sleep(0.05)

    threading.Thread(target=answer, daemon=True).start()


def ask(folder, marker):
    """The `holders` in the process that watches this folder."""
    (folder / "answer").unlink(missing_ok=True)
    (folder / "draft").write_text(marker)
    (folder / "draft").rename(folder / "question")
    eventually((folder / "answer").exists)
    return json.loads((folder / "answer").read_text())
