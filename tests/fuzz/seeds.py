"""First inputs for each target, from the recordings and the docs."""

import gzip
import re
from collections import defaultdict
from pathlib import Path

from msgspec.json import encode
from spanlane.api.replies import page
from spanlane.otlp import from_json
from spanlane.otlp.encode import to_json, to_protobuf
from truth import RECORDINGS, requests_of

DOCS = Path(__file__).parents[2] / "docs"


def requests(write, step=1):
    """The end of the first and last run of each recording: small inputs run faster."""
    for case in sorted(RECORDINGS.glob("*/truth.json"))[::step]:
        runs = defaultdict(lambda: defaultdict(list))
        for signal, body in requests_of(case.parent):
            for record in from_json.decode(body, signal)[0]:
                runs[signal][record.trace_id].append(record)
        for signal, traces in runs.items():
            first, *_, last = [*traces.values()] * 2
            yield from (write(records[-5:], signal) for records in (first, last))


def examples(word):
    blocks = (block for path in DOCS.rglob("*.md") for block in re.findall(rb"(?s)```\w*\n(.*?)```", path.read_bytes()))
    return [block for block in blocks if word in block]


def files():
    for text, binary in zip(requests(to_json, 40), requests(to_protobuf, 40), strict=True):
        yield from (text + b"\n", gzip.compress(text), len(binary).to_bytes(4, "big") + binary)
    yield b'{"resourceSpans":[\n{"scopeSpans":[{"spans":[{}]}]}\n],"resourceLogs":[\n]}\n'


def snapshot_pairs():
    cut = {"$cut": "You are a helpful assistant", "length": 900, "hash": "ab"}
    before = {"prompt": "Be brief, café 👩‍👩‍👧. " * 5, "system": cut, "chain": [{"type": "text", "text": "hi"}, 1]}
    after = {"prompt": "Be kind. " + before["prompt"], "system": cut | {"length": 30}, "chain": [{"role": "user"}]}
    return [encode([before, after]), encode([{"$omitted": "size", "hash": "a"}, after])]


def sql_requests():
    head = b"multipart/form-data; boundary=b\nidentity\nBasic YTpi\nspanlane\nparam_a=1\n"
    for name in (b'name="query"', b"name*=utf-8''a%20b; x*0=a; x*1*=b", b'name="=?utf-8?q?a?="'):
        yield head + b"--b\r\nContent-Disposition: form-data; %s\r\n\r\nSELECT 1\r\n--b--\r\n" % name
    yield b"text/plain\ngzip\nBearer a\n\ncompress=0\n" + gzip.compress(b"SELECT 1")


SEEDS = {
    "otlp_json": lambda: requests(to_json),
    "otlp_protobuf": lambda: requests(to_protobuf),
    "skill": lambda: [*examples(b"version"), b"---\nname: a\ndescription: b\nmetadata: {version: '1.0'}\n---\nDo {it}"],
    "capture_commands": lambda: [
        b"on 1.5m\nnext\ndisable save global\nhandlers m\nenable save\nstatus\nenable-all\noff"
    ],
    "snapshots": snapshot_pairs,
    "sql_request": sql_requests,
    "import_file": files,
    "prices": lambda: [*examples(b"model"), b"- {model: a, provider: b, input: $0.2, output: 1, cached_input: ~}"],
    "cursors": lambda: [b"17." + b"a" * 32, b"5f.1.2_" + b"a" * 32, page(["a", "b"], str, None, 1)[1].encode()],
}
