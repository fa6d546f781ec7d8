"""Long conversations are stored a piece at a time, and nothing that reads or removes them can tell."""

import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from serving import Server, eventually
from spanlane.common.settings import Settings
from spanlane.features.backup import archive
from spanlane.features.tables import ALL_TABLES
from spanlane.ingest.prepare import prepare
from spanlane.normalize.record import BODY
from spanlane.pipeline import Pipeline
from spanlane.store import cursors, mentions, records
from spanlane.store.engines.embedded import EmbeddedEngine
from spanlane.store.engines.engine import StoreError
from spanlane.store.pieces import PIECES
from spanlane.store.removal import Remover
from spans import PROTOBUF, as_protobuf, event, llm, log, new_id, request, span
from test_erasure import unmasked
from test_export import records_in
from test_forwarding import DIRECT, destination  # noqa: F401

ODD = [", ", ",\n", ',"', ",\\", ",'", ",", " ", "\0", "\t", "é", "密", "🦊", "\ufffd", "ÿ", "$keys$", "\\u002c"]


def prose(rng, words):
    return "".join(rng.choice(ODD) if rng.random() < 0.3 else f"w{rng.randrange(10**6)}" for _ in range(words))


def conversation(rng, run, marker="", turns=14):
    """Spans and log records, and what each must hold, by its span id and whether it is a log record."""
    history, spans, logs, expected = [marker + prose(rng, 4000)], [], [], {}
    for turn in range(1, turns + 1):
        history.append(prose(rng, rng.choice([0, 5, 60, 300, 900])))
        own = {"json": json.dumps(history), "empty": "", "short": "a, b", "window": "".join(history[-3:])}
        own |= {f"message.{n}": text for n, text in enumerate(history)}
        own = dict(rng.sample(sorted(own.items()), len(own)))
        events = [rng.choice([{}, {"n": "1"}, {"n": "2", "said": text, "again": text}]) for text in history[-4:]]
        spans.append(span(run, turn, attributes=own, start=turn, events=[event("e", each) for each in events]))
        logs.append(log(run, turn, "note", "".join(history), time=turn))
        expected[spans[-1]["spanId"], False] = own, events
        expected[spans[-1]["spanId"], True] = {BODY: "".join(history)}, []
    return spans, logs, expected


def held(found):
    return {(each.span_id, each.is_log): (each.attributes, [e.attributes for e in each.events]) for each in found}


def post(server, items, signal="traces"):
    body = as_protobuf(request(items, signal))
    return server.http.post(f"/v1/{signal}", content=body, headers=PROTOBUF).raise_for_status()


def check_served(server, run, expected):
    assert held(records_in(server.http.get(f"/api/runs/{run}/export", params={"raw": True}).content)) == expected
    rows = server.sql(f"SELECT * FROM otel_traces WHERE TraceId = '{run}'")
    assert sorted((row["SpanId"], False) for row in rows) == sorted(key for key in expected if not key[1])
    for row in rows:
        own, events = expected[row["SpanId"], False]
        assert (list(row["SpanAttributes"].items()), row["Events.Attributes"]) == (list(own.items()), events)
    assert server.get(f"/api/runs/{run}/spans/{row['SpanId']}")["attributes"].items() >= own.items()


def stored_bytes(server, table):
    return sum(
        int(row["n"]) for row in server.sql(f"SELECT uncompressed_bytes AS n FROM storage WHERE name = '{table}'")
    )


def test_every_value_comes_back_as_it_was_sent(tmp_path, store_flags, destination):  # noqa: F811
    rng = random.Random(19)
    runs = {run: conversation(rng, run) for run in (new_id(), new_id(), new_id())}
    requests = []
    for signal, place in (("traces", 0), ("logs", 1)):
        items = [item for made in runs.values() for item in made[place]]
        items += rng.sample(items, 10)
        rng.shuffle(items)
        requests += [(items[first : first + 4], signal) for first in range(0, len(items), 4)]
    rng.shuffle(requests)
    with Server(tmp_path / "data", "--forward", destination.url, *store_flags, env=DIRECT) as server:
        with ThreadPoolExecutor(2) as senders:
            list(senders.map(lambda each: post(server, *each), requests[:15]))
        server.kill()
        server.start()
        for each in requests[12:]:
            post(server, *each)
        assert bool(stored_bytes(server, "pieces")) == (not store_flags)
        for run, (_, _, expected) in runs.items():
            check_served(server, run, expected)
        eventually(lambda: len({(r.trace_id, r.span_id, r.is_log) for _, r in destination.taken}) == 84)
        for _, record in destination.taken:
            assert held([record]).items() <= runs[record.trace_id][2].items()

        erased, kept, _ = runs
        server.http.delete(f"/api/runs/{erased}").raise_for_status()
        post(server, runs[erased][0][-1:])
        assert not server.sql(f"SELECT SpanAttributes FROM otel_traces WHERE TraceId = '{erased}'")
        check_served(server, kept, runs[kept][2])


def store(pipeline, items, signal="traces", tenant=""):
    pipeline.writer.submit(prepare(as_protobuf(request(items, signal)), signal, False, tenant)[0]).result()


def read(engine, run):
    return held(record for _, record in records.read(engine, f"trace_id = '{run}'", {}))


def of_spans(expected, spans):
    return {(each["spanId"], False): expected[each["spanId"], False] for each in spans}


@pytest.fixture
def pipeline(tmp_path):
    with closing(Pipeline(Settings(data=tmp_path / "data"))) as running:
        yield running


def expire(pipeline, before):
    pipeline.remover.expire(before)
    Remover(pipeline.engine, ALL_TABLES, pipeline.deriver.lock).purge()  # The pipeline's own may be resting.


def test_removal_takes_every_piece_that_no_record_uses_and_no_other(pipeline):
    rng, run, marker, dropped = random.Random(1), new_id(), new_id(), new_id()
    spans, _, expected = conversation(rng, run, marker)
    store(pipeline, spans)
    assert "pieces" in unmasked(pipeline.engine, marker)
    expire(pipeline, cursors.now())
    assert not unmasked(pipeline.engine, marker)

    # Late spans use the pieces that have just expired.
    store(pipeline, [*spans[5:], span(run, 99, attributes={"gone": dropped * 20})])
    assert read(pipeline.engine, run).items() >= of_spans(expected, spans[5:]).items()
    assert "pieces" in unmasked(pipeline.engine, dropped)

    # One arrives between the removal of the records and that of the pieces.
    before = cursors.now()
    store(pipeline, spans[:1])
    pipeline.engine.execute(f"DELETE FROM spanlane_store.records WHERE batch < {before}")
    expire(pipeline, before)
    assert read(pipeline.engine, run) == of_spans(expected, spans[:1])
    assert not unmasked(pipeline.engine, dropped)

    # Another app's part of the same trace has pieces of its own.
    store(pipeline, spans, tenant="other")
    pipeline.eraser.erase_run(run, frozenset({"other"}))
    assert read(pipeline.engine, run) == of_spans(expected, spans[:1])
    pipeline.eraser.erase_run(run, None)
    store(pipeline, spans)
    eventually(lambda: not unmasked(pipeline.engine, marker))


@pytest.mark.parametrize("place", ["metadata", "event"])
def test_a_user_who_is_named_only_in_a_piece_is_found(pipeline, place):
    run, user = new_id(), "ada" * 200
    spans, _, _ = conversation(random.Random(2), run)
    named = {
        "metadata": {"attributes": {"metadata": json.dumps({"user_id": user})}},
        "event": {"events": [event("e", {"user.id": user})]},
    }
    store(pipeline, [*spans, span(run, 99, **named[place])])
    pipeline.engine.execute(
        "ALTER TABLE spanlane_store.records UPDATE facts = '{}' WHERE 1 SETTINGS mutations_sync = 1"
    )
    assert "records" not in unmasked(pipeline.engine, user)
    assert mentions.search(pipeline.engine, "user", [user[:256]])[0] == [run]
    assert user[:256] in mentions.in_traces(pipeline.engine, [run])[0].users


def test_a_missing_piece_is_an_error_and_a_backup_leaves_its_run_out(tmp_path):
    rng, whole, broken = random.Random(3), new_id(), new_id()
    spans, _, expected = conversation(rng, whole)
    with closing(Pipeline(Settings(data=tmp_path / "data"))) as pipeline:
        store(pipeline, spans + conversation(rng, broken)[0])
        # As a backup sees a run that expires after its records were copied.
        pipeline.engine.execute(f"DELETE FROM {PIECES} WHERE trace_id = '{broken}' AND id % 2 = 0")
        with pytest.raises(StoreError, match="missing"):
            read(pipeline.engine, broken)
        with pytest.raises(StoreError):
            pipeline.engine.user_sql(f"SELECT SpanAttributes FROM otel_traces WHERE TraceId = '{broken}'", "TSV")
        with pytest.raises(StoreError, match="ACCESS_DENIED"):
            pipeline.engine.user_sql("SELECT dictGet('spanlane_lookup.pieces', 'text', 'a')", "TSV")
        file = io.BytesIO(b"".join(archive.dump(pipeline.engine)))
    with closing(EmbeddedEngine(tmp_path / "restored")) as engine:
        archive.load(engine, file)
        assert (read(engine, whole), read(engine, broken)) == (of_spans(expected, spans), {})


def test_search_finds_a_phrase_across_a_cut_as_in_whole_values(server):
    rng = random.Random(4)
    # Each clause is long enough to end a piece at the comma in its middle.
    clauses = [f"{'.' * 1030} left{n}, Right{n}, é{n}" for n in range(24)]
    text = " ".join(clauses)
    places = [{"attributes": {"said": json.dumps(text)}}, {"events": [event("e"), event("e", {"said": text.upper()})]}]
    for place in places:
        app, cut, whole = new_id(), new_id(), new_id()
        for items in ([span(cut, n, start=n, **place) for n in range(1, 9)], [span(whole, **place)]):
            body = as_protobuf(request(items, app=app))
            server.http.post("/v1/traces", content=body, headers=PROTOBUF).raise_for_status()
        server.settle()
        assert stored_bytes(server, "pieces")
        n, among = rng.randrange(10, 20), {"app": app, "traces": "all"}
        present = [f"left{n}, right{n}", f"left{n},", f", right{n}, É{n}", f"left{n}, right{n}, é{n} ..", f"é{n}"]
        for phrase in [*present, f"left{n}, right{n + 1}", f"left{n},right{n}", f"left{n}, right{n}, x"]:
            found = server.get("/api/runs", q=phrase, **among)["matches"]
            filtered = {run["id"] for run in server.get("/api/runs", filter=f'"{phrase}"', **among)["runs"]}
            assert found.keys() == filtered == ({cut, whole} if phrase in present else set()), phrase
            assert found.get(cut) == found.get(whole), phrase


@pytest.mark.parametrize("encode", [str, json.dumps])
def test_search_checks_all_of_a_phrase_that_spans_whole_pieces(server, encode):
    app, cut, gap, han = new_id(), new_id(), " " * 1030, "密" * 175
    filler = "".join(f"{'.' * 1030}{n}, " for n in range(24))
    text = f"{filler}{gap}one,{gap}two,2,{gap}three, four {gap}five, {han}, six {gap}seven, eight,"
    items = [span(cut, n, start=n, attributes={"said": encode(text)}) for n in range(1, 9)]
    server.http.post("/v1/traces", content=as_protobuf(request(items, app=app)), headers=PROTOBUF).raise_for_status()
    server.settle()
    present = ["one, two,2, three, four", "one, two,2, three,", "two,2, th", f"five, {han}, six", "seven, eight,"]
    absent = ["one, two,2, x", "one, two,2, three, x", "one, two,2, four", f"five, {han}, x", "seven, eight, x"]
    for phrase in present + absent:
        expected = [cut] if phrase in present else []
        assert list(server.get("/api/runs", q=phrase, app=app, traces="all")["matches"]) == expected, phrase
        filtered = server.get("/api/runs", filter=f'"{phrase}"', app=app, traces="all")["runs"]
        assert [run["id"] for run in filtered] == expected, phrase


def test_a_chat_with_a_trace_for_each_turn_stays_whole(pipeline):
    rng, history = random.Random(5), ""
    for _ in range(5):
        run, history = new_id(), history + prose(rng, 5000)
        store(pipeline, [llm(run, n, None, attributes={"input.value": history}) for n in (1, 2, 3)])
    assert not pipeline.engine.query(f"SELECT id FROM {PIECES}").num_rows


def test_a_decoder_process_hands_over_the_pieces(tmp_path):
    rng = random.Random(6)
    with Server(tmp_path, "--decoders", 1) as server, ThreadPoolExecutor(12) as senders:
        filler = as_protobuf(request([llm(new_id(), n, None) for n in range(1, 300)]))

        def crowd():
            list(senders.map(lambda _: server.http.post("/v1/traces", content=filler, headers=PROTOBUF), range(24)))

        eventually(lambda: crowd() or psutil.Process(server.process.pid).children())
        runs = {run: conversation(rng, run) for run in (new_id() for _ in range(4))}
        eventually(lambda: crowd() or sum(psutil.Process(server.process.pid).children()[0].cpu_times()[:2]) > 1)
        for run, (spans, _, expected) in runs.items():  # The server and its decoder take turns.
            post(server, spans)
            check_served(server, run, of_spans(expected, spans))
        assert stored_bytes(server, "pieces")
