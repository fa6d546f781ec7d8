"""Other tools' files give the runs that the same spans give as OTLP."""

import bz2
import io
import json
import lzma
import tracemalloc
from collections import defaultdict

import other_tools
import pytest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor
from recorded import each_case
from sketch import PRICES
from spanlane.cli.importing.otlp_files import JSON_KEYS, Notice, Problem, Record, read
from spanlane.ingest.prepare import prepare
from spanlane.runs import assemble
from spans import new_id, request, span
from test_cli import spanlane
from truth import requests_of

NOISE = '[INFO starting {\n{"level": "info"}\n{\n    "name": "mine"\n}\nIt said "hi\nno line break: '


def arrivals(content):
    for each in read(io.BytesIO(content)):
        assert not isinstance(each, Problem), each
        if isinstance(each, Record):
            body = b'{"%b":[%b]}' % (JSON_KEYS[each.signal].encode(), each.body)
            arrival, rejected = prepare(body, each.signal, True, "")
            assert not rejected
            yield arrival


def runs_in(content):
    traces = defaultdict(list)
    for arrival in arrivals(content):
        for trace_id, each in zip(arrival.trace_ids, arrival.spans, strict=True):
            traces[trace_id].append(each)
    runs = {}
    for trace_id, spans in traces.items():
        whole = assemble(trace_id, "", spans, PRICES)
        runs[trace_id] = whole.run, whole.steps, whole.agent_runs, whole.events
    return runs


def in_microseconds(holder):
    """Jaeger and the console exporter keep no finer times."""
    return {key: int(value) // 1000 * 1000 if key.endswith("UnixNano") else value for key, value in holder.items()}


def as_lines(requests):
    return "\n".join(map(json.dumps, requests)).encode()


def problems_in(content):
    return [f"{each.place}: {each.message}" for each in read(io.BytesIO(content)) if isinstance(each, Problem)]


@each_case
def test_a_recording_gives_the_same_runs_in_each_format(case):
    bodies = [body for signal, body in requests_of(case) if signal == "traces"]
    requests = [json.loads(body, object_hook=in_microseconds) for body in bodies]
    expected = runs_in(as_lines(requests))
    assert runs_in(json.dumps(requests).encode()) == expected
    assert runs_in(other_tools.tempo(requests)) == expected
    assert runs_in(other_tools.jaeger(requests)) == expected
    for _, scope, _ in other_tools.each_span(requests):
        scope.clear()
    assert runs_in(other_tools.console(requests, NOISE)) == runs_in(as_lines(requests))


def three(trace):
    return [request([span(trace, number)]) for number in (1, 2, 3)]


def prefixed(content, prefix):
    return [prefix + line for line in content.splitlines(keepends=True)]


FORMS = {
    "xz": lambda requests: lzma.compress(as_lines(requests)),
    "indented list": lambda requests: b"\xef\xbb\xbf" + json.dumps(requests, indent=4).encode(),
    "two lists": lambda requests: as_lines([requests[:1], requests[1:]]),
    "two Jaeger answers": lambda requests: other_tools.jaeger(requests[:1]) + other_tools.jaeger(requests[1:]),
    "Jaeger's third API": lambda requests: as_lines({"result": each} for each in requests),
    "Tempo's second API": lambda requests: as_lines({"trace": each, "metrics": {}} for each in requests),
    "console on Windows": lambda requests: other_tools.console(requests, NOISE).replace(b"\n", b" \r\n"),
    "console of two containers": lambda requests: b"".join(
        line
        for pair in zip(
            prefixed(other_tools.console(requests[:1]) * 2, b"app-1  | 2026-05-01T10:00:00.123456789Z "),
            prefixed(other_tools.console(requests[1:]), b"app-2  | "),
            strict=True,
        )
        for line in pair
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_whole(form):
    trace = new_id()
    assert runs_in(FORMS[form](three(trace)))[trace][0].span_count == 3


def test_console_output_is_imported_with_a_notice_of_what_it_lacks(server):
    trace = new_id()
    done = spanlane("import", "-", env=server.env, stdin=other_tools.console(three(trace), NOISE))
    assert "Imported 3 spans" in done.out and "which instrumentation" in done.err
    assert server.get(f"/api/runs/{trace}")["span_count"] == 3


def test_the_console_exporter_s_log_records_are_read():
    out, provider = io.StringIO(), LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(ConsoleLogRecordExporter(out=out)))
    provider.get_logger("app").emit(event_name="gen_ai.choice", body={"is_last": True}, attributes={"a_b": 1})
    [[record]] = [arrival.records for arrival in arrivals(out.getvalue().encode())]
    assert (record.name, list(record.attributes.values())) == ("gen_ai.choice", ["1", '{"is_last":true}'])


@pytest.mark.parametrize("write", [other_tools.console, other_tools.jaeger, lambda each: json.dumps(each).encode()])
def test_a_cut_is_reported_and_what_precedes_it_is_kept(write):
    content = write([request([span(new_id())]) for _ in range(3)])[:-100]
    found = [type(each) for each in read(io.BytesIO(content)) if not isinstance(each, Notice)]
    assert found == [Record, Record, Problem]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"ready\n{\n  resource: { attributes: {} },\n  traceId: '%b',\n  id: '1'\n}\n" % (b"a" * 32), "JavaScript"),
        (b'[{"traceId": "1", "id": "2"}]', "Zipkin"),
        (b'{"data": null, "errors": [{"code": 404, "msg": "trace not found"}]}', "Jaeger: trace not found"),
        (b'{"spans": [{"spanID": "1"}]}', "Jaeger's JSON, but lacks 'processes'"),
        (bz2.compress(b"{}"), "bzip2"),
        (b"PK\x03\x04", "zip"),
        (lzma.compress(b"")[:-4], "can't read to the end"),
    ],
)
def test_what_cannot_be_read_is_named(content, name):
    [problem] = problems_in(content)
    assert name in problem


def test_a_span_that_other_output_broke_into_is_reported():
    whole = other_tools.console(three(new_id())[:1])
    assert len(problems_in(whole + whole.replace(b"{\n", b"{\nhello\n", 1) + whole)) == 1


def test_a_list_is_not_held_in_memory():
    item = json.dumps(request([span(new_id(), name="x" * 20_000)])).encode()
    file = io.BytesIO(b"[" + b",".join([item] * 500) + b"]")
    tracemalloc.start()
    try:
        assert sum(each.items for each in read(file)) == 500
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
