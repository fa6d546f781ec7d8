"""Every viewer and sender can read a contract, and it can't be edited, so one with a credential is refused."""

import json
import re
from typing import Any

from spanlane.features.skills.document import join
from spanlane.features.skills.model import Invalid
from spanlane.scrub import scrub_text

# What stands for a secret and is none: {input}, $VARIABLE, ${VARIABLE} and <your key>.
_STAND_IN = re.compile(r"\$?\{\{?\w+\}\}?|(?<![\w$])\$[A-Z][A-Z_]+\b|<[A-Za-z _-]{1,40}>")


def refuse_credentials(value: Any, path: str = "", name: str = "") -> None:
    """`name` is what the value is called, which is all that gives a password away."""
    if isinstance(value, dict):
        for key, item in value.items():
            refuse_credentials(key, path)
            of_field = key in ("default", "enum") and isinstance(value.get("name"), str)
            refuse_credentials(item, join(path, key), value["name"] if of_field else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            refuse_credentials(item, f"{path}[{index}]", name)
    elif isinstance(value, str):
        text = _STAND_IN.sub("none", value)  # Which the scrubber takes for no secret.
        text = text.replace(":none@", "@")
        clean, named = scrub_text(text), json.dumps({name[-40:]: text.strip()})
        if clean != text or scrub_text(named) != named:
            pairs = enumerate(zip(text.split("\n"), clean.split("\n"), strict=False), 1)
            line = next((number for number, (given, kept) in pairs if given != kept), 1)
            what = f"line {line} of it holds what" if "\n" in text.strip() else "this"
            raise Invalid(
                path, f"{what} looks like a credential. Let the app supply it, or write a stand-in such as <secret>"
            )
