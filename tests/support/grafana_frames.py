"""The SQL port's answers as the data frames that Grafana's ClickHouse data source makes of them."""

import re
from datetime import UTC, datetime

TIME_SERIES = 0
"""A query's `format`."""
_TYPES = {r"U?Int|Float|Decimal": "number", r"Date": "time", r"Bool": "boolean", r"(Fixed)?String|Enum": "string"}


def frame(answer, ref_id, query_format):
    """`answer` is in ClickHouse's JSON format, and the result in that of Grafana's API."""
    fields = [{"name": column["name"], "type": _type(column["type"])} for column in answer["meta"]]
    values = [[_value(row[field["name"]], field["type"]) for row in answer["data"]] for field in fields]
    if query_format == TIME_SERIES and any(field["type"] == "string" for field in fields):
        fields, values = _wide(fields, values)
    return {"schema": {"name": ref_id, "refId": ref_id, "fields": fields}, "data": {"values": values}}


def _type(name):
    inner = re.sub(r"(LowCardinality|Nullable)\(", "", name)
    return next((kind for pattern, kind in _TYPES.items() if re.match(pattern, inner)), "other")


def _value(cell, kind):
    if cell is not None and kind == "time":
        return round(datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp() * 1000)
    return float(cell) if kind == "number" and isinstance(cell, str) else cell


def _wide(fields, values):
    """Text columns become labels, with one field for each number and each set of labels."""
    series = {}
    for row in zip(*values, strict=True):
        cells = list(zip(fields, row, strict=True))
        labels = tuple((field["name"], cell) for field, cell in cells if field["type"] == "string")
        for field, cell in cells:
            if field["type"] == "number":
                series.setdefault((field["name"], labels), {})[row[0]] = cell
    times = sorted(set(values[0]))
    numbers = [{"name": name, "type": "number", "labels": dict(labels)} for name, labels in series]
    return [fields[0], *numbers], [times, *([points.get(time) for time in times] for points in series.values())]
