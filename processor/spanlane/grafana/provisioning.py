"""The files that Grafana reads from its provisioning folder when it starts."""

import json
from dataclasses import replace
from pathlib import Path

import yaml

from spanlane.grafana import bundle
from spanlane.grafana.bundle import UID, Connection, Json


def write(out: Path, seen_as: str, connection: Connection, spanlane_url: str) -> list[Path]:
    """Write into `out`, which Grafana sees at `seen_as`. Files of other names are left alone."""
    source = bundle.data_source(replace(connection, host=_literal(connection.host), user=_literal(connection.user)))
    # Without braces: Grafana expands ${NAME} twice, which would spoil a password that holds a $.
    source["secureJsonData"] = {"password": f"${bundle.PASSWORD_VARIABLE}"}
    provider = {
        "name": UID,
        "type": "file",
        # By title alone. Grafana makes the alerts' folder first, with a random uid, so a uid here would make another.
        "folder": UID,
        "options": {"path": _literal(f"{seen_as.rstrip('/')}/dashboards/{UID}")},
    }
    texts = {
        f"datasources/{UID}.yaml": _config(datasources=[source]),
        f"dashboards/{UID}.yaml": _config(providers=[provider]),
        f"alerting/{UID}.yaml": _config(groups=bundle.alert_groups()),
    }
    for board in bundle.dashboards(spanlane_url):
        texts[f"dashboards/{UID}/{board['uid']}.json"] = json.dumps(board, indent=2) + "\n"
    for name, text in texts.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text, encoding="utf-8")
    return [out / name for name in texts]


def _config(**lists: list[Json]) -> str:
    return yaml.safe_dump({"apiVersion": 1, **lists}, sort_keys=False)


def _literal(text: str) -> str:
    """In these files a lone $ starts an environment variable."""
    return text.replace("$", "$$")
