"""Requests to Grafana's HTTP API, with errors that say what to do."""

import contextlib
from typing import Any

import httpx

from spanlane.grafana.bundle import PLUGIN, Json

RULES = "api/v1/provisioning/alert-rules"


class GrafanaError(Exception):
    """Grafana could not be reached, or refused; the message says why."""


class NoAnswerError(GrafanaError):
    """Grafana could not be reached, or took too long."""


def require_plugin(http: httpx.Client) -> Json:
    """The ClickHouse plugin's settings."""
    settings: Json | None = call(http, "GET", f"api/plugins/{PLUGIN}/settings", absent=(404,))
    if settings is None:
        raise GrafanaError(
            f"this Grafana lacks the ClickHouse plugin. Run `grafana cli plugins install {PLUGIN}`, "
            "restart Grafana and try again. Nothing was changed."
        )
    return settings


def call(
    http: httpx.Client,
    method: str,
    path: str,
    body: Json | None = None,
    absent: tuple[int, ...] = (),
    also: tuple[int, ...] = (),
) -> Any:
    """The answer, or None for a status in `absent`. A status in `also` is an answer, though it is no success."""
    try:
        # The header leaves alert rules editable in Grafana.
        response = http.request(method, path, json=body, headers={"X-Disable-Provenance": "true"})
    except httpx.HTTPError as error:
        raise NoAnswerError(f"no answer from Grafana at {http.base_url} ({error}).") from error
    if response.status_code in absent:
        return None
    answer = {}
    with contextlib.suppress(ValueError, TypeError):  # A login page, or another program on the port.
        answer = dict(response.json())
    if answer and (response.is_success or response.status_code in also):
        return answer
    advice = "\nCheck the URL, and include Grafana's sub-path if it has one."
    if response.status_code in (401, 403):
        advice = "\nSet SPANLANE_GRAFANA_TOKEN to the token of a service account with the Admin role."
    elif answer and response.status_code != 404:
        advice = ""
    reason = answer.get("message") or "not an answer of Grafana's API"
    raise GrafanaError(f"{method} {response.url} answered {response.status_code}: {reason}{advice}")
