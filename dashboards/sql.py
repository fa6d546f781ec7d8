"""The data source, and the pieces of SQL that dashboards share."""

from dataclasses import dataclass

from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

SOURCE = DataSourceRef(type_val="grafana-clickhouse-datasource", uid="spanlane")
ALL = "__all__"
"""What a filter holds while it shows All."""
NOT_A_TEST = "ifNull(environment, '') != 'skill-test'"
ERROR_RATE = "countIf(status = 'error') / nullIf(countIf(status IN ('ok', 'error')), 0)"
"""Of the runs that have finished, and unknown if none has."""


@dataclass
class Query(Dataquery, Builder[Dataquery]):
    """The SDK has no builder for ClickHouse."""

    sql: str
    ref_id: str = "A"
    kind: str = "table"

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, object]:
        return {
            "refId": self.ref_id,
            "datasource": SOURCE,
            "editorType": "sql",
            "pluginVersion": "4.20.0",
            "queryType": self.kind,
            "format": ("timeseries", "table", "logs", "traces").index(self.kind),
            "rawSql": "\n".join(line.strip() for line in self.sql.splitlines() if line.strip()),
        }


def value(variable: str) -> str:
    """A variable as an SQL string. Grafana's own SQL formats leave backslashes unescaped."""
    return f"decodeURLComponent('${{{variable}:percentencode}}')"


def is_all(variable: str) -> str:
    return f"{value(variable)} = '{ALL}'"


def matches(variable: str, condition: str = "") -> str:
    """The filter is on All, or the condition holds: by default, that the column of its name equals it."""
    return f"({is_all(variable)} OR {condition or f'{variable} = {value(variable)}'})"


def scope(time: str, *variables: str) -> str:
    """The time picker, the app, the environment and these filters. Test runs show only when chosen by name."""
    environment = f"(({is_all('environment')} AND {NOT_A_TEST}) OR environment = {value('environment')})"
    return "\nAND ".join([f"$__timeFilter({time})", environment, *map(matches, ("app", *variables))])


def link_range(start: str, duration_ms: str) -> str:
    """The hidden columns that give a link its time range. As text, so that Grafana does not format them."""
    ms = f"toUnixTimestamp64Milli({start})"
    return f"toString({ms} - 100) AS link_from, toString({ms} + toInt64({duration_ms}) + 100) AS link_to"


STEP_RANGE = link_range("run_started_at", "dateDiff('millisecond', run_started_at, ended_at)")
"""From the start of a step's run to the end of the step."""
