"""Each parser as a function of bytes. It may refuse in its own way; any other exception is a fault."""

import asyncio
import io
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException
from msgspec.json import decode, encode
from spanlane.analysis.abridge import abridge
from spanlane.analysis.detail import sources_of, step_detail
from spanlane.api import replies
from spanlane.api.runs import cursor_of, place_of
from spanlane.cli.importing import otlp_files
from spanlane.common.settings import StartupError
from spanlane.features.export.document import document
from spanlane.features.export.redact import Redaction
from spanlane.features.handlers import commands, limits, model
from spanlane.features.handlers.snapshot_diff import diff_snapshots
from spanlane.features.live.list_stream import Place
from spanlane.features.skills import contract
from spanlane.features.skills.diff import diff
from spanlane.features.skills.json_schema import json_schema
from spanlane.features.skills.model import Invalid
from spanlane.ingest import price_file
from spanlane.ingest.prepare import prepare
from spanlane.normalize.model import Facts
from spanlane.normalize.record import NO_TRACE
from spanlane.otlp.request import BadRequest
from spanlane.runs import assemble
from spanlane.runs.prices import Prices
from spanlane.sqlport.request import Refusal, presented_key, read_query
from spanlane.store.arrival import to_columns
from starlette.requests import Request

PRICES = Prices()
LOOP = asyncio.new_event_loop()


def otlp(body, is_json):
    records = []
    for signal in ("traces", "logs"):
        with suppress(BadRequest):
            arrival, _ = prepare(body, signal, is_json, "")
            records += zip(arrival.records, arrival.spans, strict=True)
    if not records:
        return
    to_columns(*zip(*records, strict=True)).validate(full=True)
    traces = defaultdict(list)
    for record, span in records:
        decode(encode(span.facts), type=Facts)
        traces[record.trace_id].append((record, span))
    traces.pop(NO_TRACE, None)
    for trace_id, pairs in traces.items():
        read_run(trace_id, *zip(*pairs, strict=True))


def read_run(trace_id, records, spans):
    found = assemble(trace_id, "", list(spans), PRICES)
    replies.reply([found.run, found.steps, found.agent_runs, list(found.events)])
    for span_id in {step.span_id for step in found.steps}:
        own = [record for record in records if record.span_id == span_id]
        for step, source in zip((s for s in found.steps if s.span_id == span_id), sources_of(own), strict=False):
            detail = step_detail(step, source, own)
            replies.reply([detail, detail and abridge(detail, 100)])
    decode(b"".join(document((r for r in records if not r.is_log), (r for r in records if r.is_log))))
    redaction = Redaction(found, spans, records)
    decode(b"".join(document(redaction.spans(iter(records)), redaction.logs())))


def otlp_json(data):
    otlp(data, True)


def otlp_protobuf(data):
    otlp(data, False)


def skill(data):
    with suppress(Invalid):
        found = contract.read(data)
        encode([found, json_schema(found.inputs), json_schema(found.outputs), diff(found, found)])


def capture_commands(data):
    items = tuple(model.KnownHandler(name, "plugin", None, None, 1, "hook") for name in ("memory", "memory.save"))
    for now, line in enumerate(data.decode(errors="replace").split("\n")):
        with suppress(commands.BadCommand):
            items, _ = commands.apply(commands.parse(line, "s" if now % 2 else None), model.as_of(items, now), now)
        encode(model.served(items, now, split=True))


def snapshots(data):
    with suppress(ValueError, RecursionError):
        data = b"\n".join(map(encode, decode(data, type=list)))
    before, _, after = data.decode(errors="replace").partition("\n")
    encode(diff_snapshots(*(decode(limits.fit(text, 60, 2000)[0]) for text in (before, after))))


def import_file(data):
    list(otlp_files.read(io.BytesIO(data)))


def prices(data):
    with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(StartupError):
        file.write(data)
        price_file.read_prices(Path(file.name))


def cursors(data):
    text = data.decode(errors="replace")
    with suppress(HTTPException):
        cursor_of(place_of(text))
    with suppress(HTTPException):
        replies.page(["a", "b", "c"], str, text, 1)
    if place := Place.parse(text):
        assert Place.parse(str(place)) == place


def sql_request(data):
    """Four headers' values and a query string, a line each, and then the body."""
    *values, query, body = (data + b"\n" * (5 - data.count(b"\n"))).split(b"\n", 5)
    names = b"content-type", b"content-encoding", b"authorization", b"x-clickhouse-database"

    async def receive():
        return {"type": "http.request", "body": body}

    request = Request(
        {"type": "http", "headers": list(zip(names, values, strict=True)), "query_string": query}, receive
    )
    with suppress(Refusal):
        presented_key(request)
        LOOP.run_until_complete(read_query(request))
