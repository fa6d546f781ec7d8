"""Rules over the canonical fields. Every module in this folder is searched for them."""

from importlib import import_module
from pkgutil import iter_modules

from spanlane.normalize.rule import Rule

_MODULES = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]

RULES = sorted(
    (each for module in _MODULES for each in vars(module).values() if isinstance(each, Rule)),
    key=lambda each: each.rank,
)
"""In the order in which they run."""
