"""The registry of skills when it holds 10,000 versions."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa
from spanlane.features.skills import contract
from spanlane.features.skills.tables import SKILLS
from spanlane.store import schema

from bench.harness import Refused, Row, Scale, Server, scratch, serving, timed


def _contract(number: int) -> bytes:
    name, version = divmod(number, 10)
    skill = {
        "name": f"skill_{name}",
        "version": f"1.{version}.0",
        "description": f"Translate a short note, in the manner of team {name}",
        "inputs": [{"name": "text", "type": "string"}, {"name": "max_words", "type": "integer", "default": 200}],
        "outputs": [{"name": "translation", "type": "string"}],
        "examples": [{"input": {"text": "Bonjour"}, "output": {"translation": "Good morning"}}],
        "dependencies": {"models": ["gpt-4o-mini"], "skills": [f"skill_{name // 2}@1.0.0"]},
        "template": "Keep names and numbers as they are. " * 10 + "Translate in {max_words} words: {text}",
    }
    return json.dumps(skill).encode()


def _fill(data: Path, count: int) -> None:
    """In one insert: by the API, each version waits for a sync to disk of its own."""
    from spanlane.store.engines.embedded import EmbeddedEngine

    engine = EmbeddedEngine(data)
    schema.migrate(engine)
    skills = [contract.read(_contract(number)) for number in range(count)]
    texts = [json.dumps(msgspec.to_builtins(skill) | {"created_at": 1 << 60}) for skill in skills]
    engine.insert(SKILLS, pa.table({"ref": [skill.ref for skill in skills], "skill": texts}))
    engine.close()


def _list(server: Server, count: int) -> None:
    if (listed := server.get("/api/skills?limit=10000").count(b'"version"')) != count:
        raise Refused(f"{listed:,} of {count:,} versions were listed")


def measure(scale: Scale) -> Iterator[Row]:
    count = min(scale(10_000), 10_000)
    with scratch() as folder:
        data = Path(folder, "data")
        subprocess.run([sys.executable, "-m", __name__, str(data), str(count)], check=True)
        with serving(data) as server:
            yield timed(f"GET /api/skills, all {count:,} versions", partial(_list, server, count))
            yield timed("GET /api/skills?q=", partial(server.get, "/api/skills?q=team+7"))
            yield timed(
                "GET /api/skills/REF/graph, needed by all", partial(server.get, "/api/skills/skill_0@1.0.0/graph")
            )
            yield timed("POST /api/skills, the same again", partial(server.post, "/api/skills", _contract(0)))


if __name__ == "__main__":
    _fill(Path(sys.argv[1]), int(sys.argv[2]))
