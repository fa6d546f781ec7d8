"""Every viewer and sender can read a contract, and it can't be edited, so one with a credential is refused."""

import re
from typing import Any

from spanlane.scrub import scrub_text
from spanlane.skills.document import join
from spanlane.skills.model import Invalid


def refuse_credentials(value: Any, path: str = "") -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            refuse_credentials(key, path)
            refuse_credentials(item, join(path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            refuse_credentials(item, f"{path}[{index}]")
    elif isinstance(value, str) and scrub_text(value) != value:
        raise Invalid(path, "this looks like a credential. Remove it, and let the app read it from its environment")
