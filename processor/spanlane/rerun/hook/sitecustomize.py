"""Python imports this as it starts. It connects the tool hook, then runs the `sitecustomize` that it hides."""

import importlib
import os
import sys

importlib.import_module("spanlane_tool_hook").connect_from_environment()

_here = os.path.dirname(__file__)
sys.path[:] = [path for path in sys.path if path != _here]
_this = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
except ModuleNotFoundError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
