"""Saved conversations. A reply's metadata holds its debug events."""

import json
import sqlite3
from pathlib import Path
from typing import Any


class History:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.execute("CREATE TABLE IF NOT EXISTS messages (conversation TEXT, role TEXT, text TEXT, metadata TEXT)")

    def add(self, conversation: str, role: str, text: str, metadata: dict[str, Any]) -> None:
        self._db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", (conversation, role, text, json.dumps(metadata)))

    def conversations(self) -> list[dict[str, str]]:
        """Newest first, each titled by its first message."""
        rows = self._db.execute("SELECT conversation, text, min(rowid) FROM messages GROUP BY 1 ORDER BY 3 DESC")
        return [{"id": conversation, "title": title} for conversation, title, _ in rows]

    def messages(self, conversation: str) -> list[dict[str, Any]]:
        query = "SELECT role, text, metadata FROM messages WHERE conversation = ? ORDER BY rowid"
        rows = self._db.execute(query, (conversation,))
        return [{"role": role, "text": text, "metadata": json.loads(metadata)} for role, text, metadata in rows]
