"""Reads the snippets of docs/start/connect.md. `make snippets` writes them where the inspector finds them.

Each third-level heading is a sender. Its parts are the paragraphs and code blocks that open its second-level section,
and then its own.
"""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/start/connect.md"
PACKAGED = ROOT / "processor/spanlane/web/inspector/connect/snippets.json"
_PART = re.compile(r"^```(\w+)\n(.*?)\n```$|^(\S.*?)(?=\n\n|\n?\Z)", re.M | re.S)


def parts(markdown):
    return [
        {"language": language, "text": code} if language else {"language": None, "text": prose.replace("\n", " ")}
        for language, code, prose in _PART.findall(markdown)
    ]


def senders():
    found = []
    for section in PAGE.read_text(encoding="utf-8").split("\n## ")[1:]:
        opening, *subsections = section.split("\n### ")
        group, _, shared = opening.partition("\n")
        for subsection in subsections:
            name, _, own = subsection.partition("\n")
            found.append({"group": group, "name": name, "parts": parts(shared) + parts(own)})
    return found


if __name__ == "__main__":
    PACKAGED.write_text(json.dumps(senders(), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
