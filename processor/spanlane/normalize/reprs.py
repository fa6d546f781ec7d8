"""Read the text that Python's `repr` writes, which some senders export in place of JSON. Nothing is run."""

import ast
import re
import warnings
from typing import Any

MAX_LENGTH = 1 << 20
MAX_COMMAS = 50_000
"""Parsing takes several hundred bytes for each value."""

_string_or_opaque = re.compile(r"""('(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?)|<[^<>]*+>""")

warnings.filterwarnings("ignore", module="<unknown>")  # what the parser says of escapes in senders' text


def read_repr(text: str) -> Any:
    """Return JSON's types, with an object as its keyword arguments, or None for a cut, huge or invalid repr."""
    if len(text) > MAX_LENGTH or text.count(",") > MAX_COMMAS:
        return None
    if "<" in text:
        text = _string_or_opaque.sub(lambda found: found[1] or "None", text)
    try:
        return _value(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() as text):
            return text.encode(errors="replace").decode()  # JSON can't hold a lone surrogate.
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.Call(keywords=keywords):
            return {keyword.arg: _value(keyword.value) for keyword in keywords if keyword.arg}
    return None
