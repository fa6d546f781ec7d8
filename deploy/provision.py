"""Compose's one-shot service: `provision.py DIR` writes what the other services start from.

DIR/secrets keeps the secrets between starts. Each service gets a folder of its own, with only those that it needs.
"""

import hashlib
import os
import secrets
import shlex
import subprocess
import sys
from pathlib import Path


def write(path: Path, text: str, mode: int) -> None:
    """Whole or not at all, so that an interrupted start cannot leave an empty password."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.touch(mode)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def secret(root: Path, name: str) -> str:
    """The one given in the environment, else the one kept, else a new one."""
    path = root / "secrets" / name
    value = os.environ.get(name) or (path.read_text("utf-8").strip() if path.exists() else secrets.token_hex(24))
    write(path, value + "\n", 0o600)
    return value


def environment(folder: Path, **values: str) -> None:
    # Each image has its own user, so it is the volume that keeps this private.
    write(folder / "env", "".join(f"export {name}={shlex.quote(value)}\n" for name, value in values.items()), 0o644)


def main(root: Path) -> None:
    os.umask(0o022)
    writer, reader = secret(root, "CLICKHOUSE_WRITER_PASSWORD"), secret(root, "CLICKHOUSE_READER_PASSWORD")
    environment(
        root / "clickhouse",
        SPANLANE_WRITER_SHA256=hashlib.sha256(writer.encode()).hexdigest(),
        SPANLANE_READER_SHA256=hashlib.sha256(reader.encode()).hexdigest(),
    )
    environment(
        root / "spanlane",
        SPANLANE_ADMIN_KEY=secret(root, "SPANLANE_ADMIN_KEY"),
        SPANLANE_CLICKHOUSE=f"http://spanlane:{writer}@clickhouse:8123",
        SPANLANE_CLICKHOUSE_READER=f"http://spanlane_reader:{reader}@clickhouse:8123",
    )
    environment(
        root / "grafana", GF_SECURITY_ADMIN_PASSWORD=secret(root, "GRAFANA_PASSWORD"), SPANLANE_SQL_PASSWORD=reader
    )
    source = ["--clickhouse-host", "clickhouse", "--clickhouse-port", "8123", "--user", "spanlane_reader"]
    output = ["--out", str(root / "grafana/provisioning"), "--spanlane-url", os.environ["SPANLANE_URL"]]
    subprocess.run([sys.executable, "-m", "spanlane", "grafana", *source, *output], check=True)
    print("To read a secret: docker compose run --rm -T setup cat /setup/secrets/GRAFANA_PASSWORD")
    print("The key for senders is beside it, in SPANLANE_ADMIN_KEY.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
