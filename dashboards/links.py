"""Where rows and bars lead."""

from typing import cast

from grafana_foundation_sdk.builders.dashboard import DashboardLink
from grafana_foundation_sdk.models.dashboard import DashboardLinkType

from dashboards.sql import SCOPE

RUN_ID = "${run_id:percentencode}"
NO_PLACEMENT = cast(str, None)
"""The SDK leaves a placement of None out of the JSON, though its annotation asks for a text."""


def cell(column: str) -> str:
    return f"${{__data.fields.{column}:percentencode}}"


def label(name: str) -> str:
    return f"${{__field.labels.{name}:percentencode}}"


def on_the_bar(title: str) -> DashboardLink:
    """The SDK puts every link into a menu, and Grafana's top bar shows only those that have no placement."""
    return DashboardLink(title).placement(NO_PLACEMENT)


def link(title: str, url: str) -> DashboardLink:
    return on_the_bar(title).type(DashboardLinkType.LINK).url(url).target_blank(not url.startswith("/"))


def inspector(run_id: str, span_id: str = "") -> DashboardLink:
    url = f"${{spanlane_url}}/#/runs/{run_id}"
    return link("Inspect this step", f"{url}?span={span_id}") if span_id else link("Inspect this run", url)


def inspector_page(title: str, path: str, chosen: str = cell("link_filter")) -> DashboardLink:
    """`chosen` is the filter, by default from a row that has the column of `sql.link_filter`."""
    return link(title, f"${{spanlane_url}}/#/{path}?filter={chosen}")


def langfuse(run_id: str) -> DashboardLink:
    return link("Open in Langfuse", f"${{spanlane_url}}/go/{run_id}/langfuse")


def run(run_id: str = cell("run_id"), title: str = "Open this run") -> DashboardLink:
    """For a row that has the columns of `sql.link_range`."""
    return link(title, f"/d/spanlane-run?var-run_id={run_id}&from={cell('link_from')}&to={cell('link_to')}")


def filtered(title: str, board: str, **variables: str) -> DashboardLink:
    """Another dashboard, with this one's time range and the filters of `SCOPE`."""
    chosen = {name: f"${{{name}:queryparam}}" for name in SCOPE}
    chosen |= {name: f"var-{name}={text}" for name, text in variables.items()}
    return link(title, f"/d/spanlane-{board}?${{__url_time_range}}&{'&'.join(chosen.values())}")


def runs(**variables: str) -> DashboardLink:
    return filtered("Show these runs", "overview", **variables)
