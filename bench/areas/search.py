"""The inspector's lists over ten million spans: runs, sessions, and a search of the newest million."""

import json
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote, urlencode

from bench.filled import filled
from bench.harness import Row, Scale, serving, timed

_PHRASES = {"common": "the", "absent": "zeppelin", "absent, Chinese": "齐柏林飞艇"}
_START_OF_NEWEST = """
SELECT formatDateTime(min(started_at), '%FT%T') FROM (
    SELECT started_at, sum(span_count) OVER (ORDER BY started_at DESC) AS spans FROM runs
) WHERE spans <= {spans}"""


def measure(scale: Scale) -> Iterator[Row]:
    stored, day = scale(10_000_000), scale(1_000_000)
    with serving(filled(stored)) as server:
        session = json.loads(server.get("/api/sessions"))["sessions"][0]["id"]
        for call in ("runs", "apps", "sessions", "sessions/ID"):
            path = "/api/" + call.replace("ID", quote(session, safe=""))
            yield timed(f"GET /api/{call}, {stored:,} stored", partial(server.get, path), 3)
        since = server.sql(_START_OF_NEWEST.format(spans=day)).decode().strip()
        for name, phrase in _PHRASES.items():
            path = "/api/runs?" + urlencode({"q": phrase, "since": since})
            row = timed(f"search of {day:,} spans: {name}", partial(server.get, path), 3)
            yield Row(row.case, {}, "ran out of time") if json.loads(server.get(path))["searched"]["timed_out"] else row
        yield timed(f"search of all {stored:,}: absent", partial(server.get, "/api/runs?q=zeppelin"), 1)
        yield Row("memory after these", {"MB peak": server.peak_mb})
