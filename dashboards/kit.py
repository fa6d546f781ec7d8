"""Dashboards, variables and panels in the house style."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model

from dashboards import links
from dashboards.sql import ALL, SOURCE, STEP_RANGE, Query, deployment

UNKNOWN = "–"
STATUS_COLOURS = {"ok": "green", "error": "red", "paused": "yellow", "running": "blue", "incomplete": "orange"}

_TAG = "spanlane"
_HIDDEN = "/^(link_.*|span_id)$/"
# Grafana 12.2 renamed the option that hides a column. A link must not get the dash that stands for an unknown value.
_HIDING = {"custom.hidden": True, "custom.hideFrom.viz": True, "noValue": ""}


def board(
    name: str,
    title: str,
    variables: Sequence[build.QueryVariable | build.TextBoxVariable],
    panels: Sequence[build.Panel | build.Row],
    more_links: Sequence[build.DashboardLink] = (),
    marks: Sequence[build.AnnotationQuery] = (),
) -> model.Dashboard:
    """Panels fill rows 24 wide, in order."""
    menu = links.on_the_bar("spanlane").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG]).keep_time(True)
    made = build.Dashboard(f"spanlane: {title}").uid(f"spanlane-{name}").tags([_TAG]).time("now-6h", "now")
    made.links([*more_links, menu.as_dropdown(True)]).variables([*variables]).annotations([*marks])
    made.with_variable(build.ConstantVariable("spanlane_url").value("http://localhost:4318"))
    for number, item in enumerate(panels, 1):
        if isinstance(item, build.Row):
            made.with_row(item.id(number))
        else:
            made.with_panel(item.id(number))
    return made.build()


def choice(name: str, values: str = "", view: str = "runs", time: str = "started_at") -> build.QueryVariable:
    """A filter with one value or All. Grafana would join several values into one ambiguous string."""
    sql = (
        f"SELECT DISTINCT {values or name} AS choice FROM spanlane.{view} "
        f"WHERE $__timeFilter({time}) AND choice != '' ORDER BY choice LIMIT 1000"
    )
    variable = build.QueryVariable(name).label(name.capitalize()).datasource(SOURCE).query(sql)
    variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).include_all(True).all_value(ALL)
    return variable.current(model.VariableOption(text="All", value="$__all"))


def scope_choices() -> list[build.QueryVariable]:
    """The variables that `sql.scope` needs."""
    return [choice("app"), choice("environment").description("All leaves out skill-test."), choice("release")]


def release_marks() -> build.AnnotationQuery:
    """A release began with its first run, in any time range. Grafana reads a mark's text as HTML."""
    sql = f"""
        SELECT min(started_at) AS time, encodeXMLComponent(concat(app, ' ', assumeNotNull(release))) AS text
        FROM spanlane.runs WHERE release != '' AND {deployment()}
        GROUP BY app, release HAVING $__timeFilter(time) ORDER BY time DESC LIMIT 100"""
    marks = build.AnnotationQuery().name("Releases").datasource(SOURCE).target(Query(sql))
    return marks.enable(True).icon_color("purple").placement(links.NO_PLACEMENT)


def text_box(name: str, label: str) -> build.TextBoxVariable:
    return build.TextBoxVariable(name).label(label).default_value("")


def settings(values: Mapping[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=name, value=value) for name, value in values.items()]


def fixed(colour: str) -> dict[str, object]:
    return {"color": {"mode": "fixed", "fixedColor": colour}}


def legend(*, shown: bool) -> dict[str, object]:
    return {"showLegend": shown, "displayMode": "list", "placement": "bottom", "calcs": []}


def transformation(name: str, **options: object) -> model.DataTransformerConfig:
    return model.DataTransformerConfig(id_val=name, options=options)


def panel(kind: str, title: str, *queries: Query, width: int = 24, height: int = 9) -> build.Panel:
    made = build.Panel().type(kind).title(title).datasource(SOURCE)
    return made.targets([*queries]).span(width).height(height)


def stats(title: str, sql: str, onward: build.DashboardLink, units: Mapping[str, str]) -> build.Panel:
    made = panel("stat", title, Query(sql), height=4).no_value(UNKNOWN).data_links([onward])
    made.options({"reduceOptions": {"calcs": ["last"]}, "textMode": "value_and_name", "colorMode": "none"})
    for column, unit in units.items():
        made.override_by_name(column, settings({"unit": unit}))
    return made


def series(
    title: str, sql: str, unit: str, onward: build.DashboardLink, *, by: str = "", bars: bool = False, width: int = 8
) -> build.Panel:
    """The query gives `time` in order, then the text column `by` if there is one, then numbers."""
    made = panel("timeseries", title, Query(sql, kind="timeseries"), width=width, height=8)
    made.unit(unit).min(0).max_data_points(120).interval("1m").data_links([onward])
    made.options({"legend": legend(shown=True)})
    stacked = {"drawStyle": "bars", "fillOpacity": 80, "stacking": {"mode": "normal", "group": "A"}}
    made.custom(stacked if bars else {"drawStyle": "line", "showPoints": "always", "pointSize": 4})
    return made.display_name(f"${{__field.labels.{by}}}") if by else made


def table(
    title: str,
    sql: str,
    onward: Mapping[str, Sequence[build.DashboardLink]],
    units: Mapping[str, str],
    *,
    width: int = 24,
    height: int = 9,
) -> build.Panel:
    """`onward` and `units` go by column. A column with one link opens it in one click."""
    made = panel("table", title, Query(sql), width=width, height=height).no_value(UNKNOWN)
    made.options({"showHeader": True, "cellHeight": "sm"}).custom({"filterable": True, "inspect": True})
    made.override_by_regexp(_HIDDEN, settings(_HIDING))
    for column, targets in onward.items():
        made.override_by_name(column, settings({"links": [target.build() for target in targets]}))
    for column, unit in units.items():
        made.override_by_name(column, settings({"unit": unit}))
    return made


def coloured(made: build.Panel, column: str, colours: Mapping[str, str]) -> build.Panel:
    mapping = {"type": "value", "options": {text: {"color": colour} for text, colour in colours.items()}}
    cells = {"mappings": [mapping], "custom.cellOptions": {"type": "color-text"}}
    return made.override_by_name(column, settings(cells))


def tool_calls(title: str, condition: str, order: str) -> build.Panel:
    """Single calls, each a click from its arguments and its error."""
    calls = f"spanlane.steps WHERE kind = 'tool' AND {condition}"
    # Finding the runs first spares reading the id and the error of every step.
    sql = f"""
        SELECT started_at AS Started, tool AS Tool, agent AS Agent, error AS Error, duration_ms AS Duration, run_id,
            span_id, {STEP_RANGE}
        FROM {calls} AND run_id IN (SELECT run_id FROM {calls} ORDER BY {order} LIMIT 100)
        ORDER BY {order} LIMIT 100"""
    onward = {"Tool": [links.inspector(links.cell("run_id"), links.cell("span_id"))], "run_id": [links.run()]}
    return table(title, sql, onward, {"Duration": "ms"})
