"""Creating or updating everything through Grafana's HTTP API. Doing it twice changes nothing more."""

import contextlib
import re
from typing import Any
from urllib.parse import quote

import httpx

from spanlane.grafana import bundle
from spanlane.grafana.bundle import PLUGIN, UID, Connection, Json

_RULES = "api/v1/provisioning/alert-rules"
_SECONDS = {"s": 1, "m": 60, "h": 3600}


class GrafanaError(Exception):
    """Grafana could not be reached, or refused; the message says why."""


def push(http: httpx.Client, connection: Connection, password: str | None, spanlane_url: str) -> list[str]:
    """Returns what was pushed. With no password, the one that Grafana has is kept."""
    org = _call(http, "GET", "api/org")["id"]  # First, so that a wrong URL isn't taken for a missing plugin.
    if _call(http, "GET", f"api/plugins/{PLUGIN}/settings", absent=(404,)) is None:
        raise GrafanaError(
            f"this Grafana lacks the ClickHouse plugin. Run `grafana cli plugins install {PLUGIN}`, "
            "restart Grafana and push again. Nothing was changed."
        )
    source = bundle.data_source(connection)
    if password is not None:
        source["secureJsonData"] = {"password": password}
    if stored := _call(http, "GET", f"api/datasources/uid/{UID}", absent=(404,)):
        # An update replaces everything, and the admin may have added a CA certificate or a timeout.
        source["jsonData"] = stored.get("jsonData", {}) | source["jsonData"]
        _call(http, "PUT", f"api/datasources/uid/{UID}", source | {"isDefault": stored.get("isDefault", False)})
    else:
        _call(http, "POST", "api/datasources", source)
    # Grafana answers 403 for a missing folder when the account's rights are given folder by folder.
    if _call(http, "GET", f"api/folders/{UID}", absent=(403, 404)) is None:
        _call(http, "POST", "api/folders", {"uid": UID, "title": UID})
    pushed = [f"data source {UID}", f"folder {UID}"]
    for board in bundle.dashboards(spanlane_url):
        _call(
            http, "POST", "api/dashboards/db", {"dashboard": board | {"id": None}, "folderUid": UID, "overwrite": True}
        )
        pushed.append(f"dashboard {board['uid']}")
    for group in bundle.alert_groups():
        _push_group(http, org, group)
        pushed += [f"alert rule {rule['uid']}" for rule in group["rules"]]
    return pushed


def _push_group(http: httpx.Client, org: int, group: Json) -> None:
    """Rule by rule, because putting a whole group deletes the rules that users have added to it."""
    for rule in group["rules"]:
        body = _api_rule(rule) | {"orgID": org, "folderUID": UID, "ruleGroup": group["name"]}
        if stored := _call(http, "GET", f"{_RULES}/{rule['uid']}", absent=(404,)):
            chosen = {name: stored[name] for name in ("isPaused", "notification_settings") if name in stored}
            _call(http, "PUT", f"{_RULES}/{rule['uid']}", body | chosen)
        else:
            _call(http, "POST", _RULES, body)
    path = f"api/v1/provisioning/folder/{UID}/rule-groups/{quote(group['name'], safe='')}"
    interval = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)([smh])", group["interval"]))
    if (stored := _call(http, "GET", path))["interval"] != interval:
        _call(http, "PUT", path, stored | {"interval": interval})


def _api_rule(rule: Json) -> Json:
    """The API requires what the files default, and names a rule's panel in annotations."""
    body = {"noDataState": "NoData", "execErrState": "Alerting", **rule}
    if "dashboardUid" in body:
        panel = {"__dashboardUid__": body.pop("dashboardUid"), "__panelId__": str(body.pop("panelId"))}
        body["annotations"] = rule.get("annotations", {}) | panel
    return body


def _call(http: httpx.Client, method: str, path: str, body: Json | None = None, absent: tuple[int, ...] = ()) -> Any:
    try:
        # The header leaves alert rules editable in Grafana.
        response = http.request(method, path, json=body, headers={"X-Disable-Provenance": "true"})
    except httpx.HTTPError as error:
        raise GrafanaError(f"no answer from Grafana at {http.base_url} ({error}).") from error
    if response.status_code in absent:
        return None
    answer = {}
    with contextlib.suppress(ValueError, TypeError):  # A login page, or another program on the port.
        answer = dict(response.json())
    if response.is_success and answer:
        return answer
    advice = "\nCheck the URL, and include Grafana's sub-path if it has one."
    if response.status_code in (401, 403):
        advice = "\nSet SPANLANE_GRAFANA_TOKEN to the token of a service account with the Admin role."
    elif answer and response.status_code != 404:
        advice = ""
    reason = answer.get("message") or "not an answer of Grafana's API"
    raise GrafanaError(f"{method} {response.url} answered {response.status_code}: {reason}{advice}")
