"""The data source, and the pieces of SQL that dashboards share."""

from dataclasses import dataclass

from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

SOURCE = DataSourceRef(type_val="grafana-clickhouse-datasource", uid="spanlane")
ALL = "__all__"
"""What a filter holds while it shows All."""
SCOPE = ("app", "environment", "release")
"""The filters that dashboards share, and that links between them keep."""
NOT_A_TEST = "ifNull(environment, '') != 'skill-test'"
_ON_ALL = {"environment": "-environment:skill-test"}
ERROR_RATE = "countIf(status = 'error') / nullIf(countIf(status IN ('ok', 'error')), 0)"
"""Of the runs that have finished, and unknown if none has."""
RUN_FIGURES = """count() AS Runs, countIf(status = 'error') AS Failed,
    uniqExactIf(cityHash64(assumeNotNull(user_id)), ifNull(user_id, '') != '') AS Users, sum(cost_usd) AS Cost"""
"""Of a group of runs, as the inspector counts them."""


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


def deployment() -> str:
    """The app and the environment. Test runs show only when chosen by name."""
    environment = f"(({is_all('environment')} AND {NOT_A_TEST}) OR environment = {value('environment')})"
    return f"{environment}\nAND {matches('app')}"


def scope(time: str, *variables: str) -> str:
    """The time picker, the filters of `SCOPE` and these filters."""
    return "\nAND ".join([f"$__timeFilter({time})", deployment(), *map(matches, ("release", *variables))])


def link_choice(variable: str, column: str) -> str:
    """The hidden column that gives a link its choice for a filter. An unknown value leaves the filter on All.

    A link can't use the visible cell, since Grafana would give it the dash that the cell shows.
    """
    return f"ifNull(nullIf(toString({column}), ''), '{ALL}') AS link_{variable}"


def term(field: str, text: str) -> str:
    """A term of the inspector's filter language, for the runs that have this text, or that have none if it is null."""
    backslash, quote = "char(92)", "char(34)"
    escaped = f"toString(ifNull({text}, ''))"
    for special in (backslash, quote):
        escaped = f"replaceAll({escaped}, {special}, concat({backslash}, {special}))"
    return f"if(ifNull({text}, '') = '', '-{field}:*', concat('{field}:', {quote}, {escaped}, {quote}))"


def link_filter(*terms: str, variables: tuple[str, ...] = SCOPE) -> str:
    """The hidden column that opens the inspector on the time range, the choices of these filters and these terms."""
    bounds = [
        f"concat('{field}:', formatDateTime({bound}, '%FT%TZ', 'UTC'))"
        for field, bound in (("since", "$__fromTime"), ("until", "$__toTime"))
    ]
    chosen = [f"if({is_all(name)}, '{_ON_ALL.get(name, '')}', {term(name, value(name))})" for name in variables]
    listed = ",\n".join([*bounds, *chosen, *terms])
    return f"arrayStringConcat(arrayFilter(each -> each != '', [{listed}]), ' ') AS link_filter"


def link_range(start: str, duration_ms: str) -> str:
    """The hidden columns that give a link its time range. As text, so that Grafana does not format them."""
    ms = f"toUnixTimestamp64Milli({start})"
    return f"toString({ms} - 100) AS link_from, toString({ms} + toInt64({duration_ms}) + 100) AS link_to"


STEP_RANGE = link_range("run_started_at", "dateDiff('millisecond', run_started_at, ended_at)")
"""From the start of a step's run to the end of the step."""
