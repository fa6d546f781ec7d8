"""Creating or updating everything through Grafana's HTTP API. Doing it twice changes nothing more."""

import re
from urllib.parse import quote

import httpx

from spanlane.grafana import bundle
from spanlane.grafana.api import RULES, call, require_plugin
from spanlane.grafana.bundle import UID, Connection, Json

_SECONDS = {"s": 1, "m": 60, "h": 3600}


def push(http: httpx.Client, connection: Connection, password: str | None, spanlane_url: str) -> list[str]:
    """Returns what was pushed. With no password, the one that Grafana has is kept."""
    org = call(http, "GET", "api/org")["id"]  # First, so that a wrong URL isn't taken for a missing plugin.
    require_plugin(http)
    source = bundle.data_source(connection)
    if password is not None:
        source["secureJsonData"] = {"password": password}
    if stored := call(http, "GET", f"api/datasources/uid/{UID}", absent=(404,)):
        # An update replaces everything, and the admin may have added a CA certificate or a timeout.
        source["jsonData"] = stored.get("jsonData", {}) | source["jsonData"]
        call(http, "PUT", f"api/datasources/uid/{UID}", source | {"isDefault": stored.get("isDefault", False)})
    else:
        call(http, "POST", "api/datasources", source)
    # Grafana answers 403 for a missing folder when the account's rights are given folder by folder.
    if call(http, "GET", f"api/folders/{UID}", absent=(403, 404)) is None:
        call(http, "POST", "api/folders", {"uid": UID, "title": UID})
    pushed = [f"data source {UID}", f"folder {UID}"]
    for board in bundle.dashboards(spanlane_url):
        call(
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
        if stored := call(http, "GET", f"{RULES}/{rule['uid']}", absent=(404,)):
            chosen = {name: stored[name] for name in ("isPaused", "notification_settings") if name in stored}
            call(http, "PUT", f"{RULES}/{rule['uid']}", body | chosen)
        else:
            call(http, "POST", RULES, body)
    path = f"api/v1/provisioning/folder/{UID}/rule-groups/{quote(group['name'], safe='')}"
    interval = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)([smh])", group["interval"]))
    if (stored := call(http, "GET", path))["interval"] != interval:
        call(http, "PUT", path, stored | {"interval": interval})


def _api_rule(rule: Json) -> Json:
    """The API requires what the files default, and names a rule's panel in annotations."""
    body = {"noDataState": "NoData", "execErrState": "Alerting", **rule}
    if "dashboardUid" in body:
        panel = {"__dashboardUid__": body.pop("dashboardUid"), "__panelId__": str(body.pop("panelId"))}
        body["annotations"] = rule.get("annotations", {}) | panel
    return body
