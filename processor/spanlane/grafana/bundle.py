"""What spanlane gives a Grafana: a data source, dashboards and alert rules."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

UID = "spanlane"
"""Of the data source and of the folder, and the name of both."""
PLUGIN = "grafana-clickhouse-datasource"
PASSWORD_VARIABLE = "SPANLANE_SQL_PASSWORD"

Json = dict[str, Any]


@dataclass(frozen=True)
class Connection:
    """How Grafana's server reaches the SQL port, or a ClickHouse server's HTTP interface."""

    host: str
    port: int
    user: str
    secure: bool


def data_source(connection: Connection) -> Json:
    return {
        "name": UID,
        "uid": UID,
        "type": PLUGIN,
        "access": "proxy",
        "jsonData": {
            "host": connection.host,
            "port": connection.port,
            "protocol": "http",
            "secure": connection.secure,
            "username": connection.user,
            "defaultDatabase": "spanlane",
            "traces": {
                "defaultDatabase": "spanlane",
                "defaultTable": "otel_traces",
                "otelEnabled": True,
                "otelVersion": "latest",
                "durationUnit": "nanoseconds",
            },
        },
    }


def dashboards(spanlane_url: str) -> list[Json]:
    """With their links pointing at the spanlane that a browser finds at this URL."""
    paths = sorted(files(__package__).joinpath("json").iterdir(), key=lambda path: path.name)
    boards = [json.loads(path.read_bytes()) for path in paths if path.name.endswith(".json")]
    for board in boards:
        for variable in board.get("templating", {}).get("list", ()):
            if variable["name"] == "spanlane_url":
                current = {"text": spanlane_url, "value": spanlane_url}
                variable.update(query=spanlane_url, current=current, options=[current | {"selected": True}])
    return boards


def alert_groups() -> list[Json]:
    """In the provisioning files' format."""
    return [
        group | {"folder": UID}
        for group in json.loads(files(__package__).joinpath("alerts.json").read_bytes())["groups"]
    ]
