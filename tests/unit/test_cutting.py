"""Scrubbing by pieces gives what scrubbing the whole gives, whatever has been seen before."""

import json
import random
import re
from contextlib import closing
from hashlib import sha256

import pytest
from spanlane.common import memo
from spanlane.ingest.decoder_process import DecoderProcess
from spanlane.otlp import from_protobuf, intake
from spanlane.scrub import names, pieces, readers, scrub_text
from spanlane.scrub.pieces import scrub_and_cut
from spans import as_protobuf, event, pairs, request, span
from test_scrubbing import FORMS, SECRET

ACROSS_COMMAS = [
    '{"name": "DB_PASSWORD", "value": "%s"}',
    'setenv("API_KEY", "%s")',
    '["authorization", "Basic %s"]',
    'auth=("app", "%s")',
    '"user","password"\n' + '"ada",""\n' * 90 + '"bob","%s"',
    'connect("jdbc:mysql://db/shop", "app", "%s")',
    "app:one,%s@tcp(db)/shop",
    "mysql -h a, b, c -p%s",
    "<password>one, two, %s</password>",
    '"password": "one, two, %s"',
    '"password": "' + "and so on, " * 150 + '%s"',
    "Cookie: a=b, " + "c=d, " * 300 + "sid=%s",
    "-----BEGIN PRIVATE KEY-----\n" + "Proc, Type,\n" * 200 + "%s",
    '"secret": "' + "é, " * 5000 + '%s"',
    "connect(password=word, other=%s)",
    "token=a1b2c3d4e5f6 " * 40 + "%s",
]
FRAGMENTS = [part for form in FORMS + ACROSS_COMMAS[:10] for part in form.split("%s")]
FILLERS = [", ", ',"', ",\\n", ",\n", ",", "word ", "密", "A" * 120, SECRET, *"\"' \n:=[]@"]


def jumble(rng):
    parts = []
    for _ in range(rng.randint(1, 12)):
        parts += rng.choices(FILLERS, k=rng.randrange(12))
        parts.append(rng.choice(FORMS + ACROSS_COMMAS * 3) % SECRET if rng.random() < 0.6 else rng.choice(FRAGMENTS))
        parts.append(rng.choice(["", ", ", "so it goes, " * rng.randrange(80), "x" * rng.randrange(2000)]))
    return "".join(parts)


def check(text, least):
    clean, ids, parts = scrub_and_cut(text)
    assert clean == scrub_text(text)
    assert "".join(part.decode() for part in parts) == clean
    assert list(parts) == re.findall(rb"""(?s).{%d}.*?,(?=[ \t\r\n"'\\])|.+""" % least, clean.encode())
    assert ids == [sha256(part).digest()[:8] for part in parts]


@pytest.fixture
def small_windows(monkeypatch):
    """Nearly every comma is then a cut, and a window's edge is never far."""
    monkeypatch.setattr(pieces, "_LEAST_PIECE", 3)
    monkeypatch.setattr(pieces, "_WINDOW", readers.LEAD + 64)
    monkeypatch.setattr(pieces, "_stretches", pieces.Cache(1 << 20))


@pytest.mark.parametrize("seed", range(2))
def test_texts_that_share_parts_are_scrubbed_as_if_whole(seed, small_windows):
    rng = random.Random(seed)
    for _ in range(40):
        text = jumble(rng)
        text = json.dumps([text]) if rng.random() < 0.3 else text
        at = rng.randrange(len(text))
        for each in (text[:at], text, text[:at] + jumble(rng), jumble(rng) + text[at:]):
            check(each, 3)


@pytest.mark.parametrize("form", ACROSS_COMMAS[:11], ids=range(11))
def test_a_secret_is_found_wherever_a_window_ends(form, small_windows):
    for pad in range(0, 600, 7):
        text = "so, " * (pad // 4) + "." * (pad % 4) + " " + form % SECRET + "\n" + "on, " * 150
        assert SECRET not in scrub_and_cut(text)[0]


def test_a_growing_conversation_is_scanned_about_once(monkeypatch):
    rng, messages, scanned, read = random.Random(0), [], [], pieces._read
    monkeypatch.setattr(pieces, "_read", lambda window, last: scanned.append(len(window)) or read(window, last))
    for turn in range(40):
        said = ", ".join(rng.randbytes(20).hex() for _ in range(200))
        messages.append({"role": "tool", "content": f"password={SECRET} {said}" if turn == 39 else said})
        check(text := json.dumps(messages), 1024)
    assert sum(scanned) < 3 * len(text)


FAR = "Zq7" * (readers.SECRET // 3 - 20)


@pytest.mark.parametrize(
    ("harmless", "harmful"),
    [
        (f'page_token="{SECRET}"', f'slack_token="{SECRET}"'),
        (f'token="{SECRET}{FAR} x"', f'token="{SECRET}{FAR}_x"'),
    ],
    ids=["before the lead", "far after it"],
)
def test_a_harmless_lead_is_read_again_when_the_text_in_reach_changes(harmless, harmful):
    for part, is_kept in (harmless, True), (harmful, False):
        text = "so, " * 500 + part + "\n" + "on, " * 5000
        assert (SECRET in scrub_and_cut(text)[0]) == is_kept


def test_a_harmless_lead_is_read_once_while_its_conversation_grows(monkeypatch):
    read, is_harmless = [], names.is_harmless
    monkeypatch.setattr(names, "is_harmless", lambda name: read.append(name) or is_harmless(name))
    memo.forget_all()
    for turn in range(5):
        scrub_and_cut("connect(password=None)\n" + "so, " * (5000 + 1000 * turn))
    assert len(read) == 1


def test_long_records_equal_those_read_whole(monkeypatch):
    rng, run = random.Random(0), "6" * 32
    spans = []
    for number in range(1, 20):
        values = {"a": jumble(rng), "b": [jumble(rng), 1], "db.password": "x1, " * 100, "same": "again, " * 3000}
        made = span(run, number, attributes=values, events=[event("said", {"c": jumble(rng)})])
        made["attributes"] += pairs({"a": jumble(rng)} if number % 2 else {})
        spans.append(made)
    body = as_protobuf(request(spans))
    long, _ = from_protobuf.decode(body, "traces")
    monkeypatch.setattr(intake.Intake, "is_long", lambda *_: False)
    monkeypatch.setattr(from_protobuf, "_long_text", lambda _: None)
    for record, whole in zip(long, from_protobuf.decode(body, "traces")[0], strict=True):
        cuts, record.cuts = record.cuts, ()
        assert record == whole
        places = [(cut.event, cut.key) for cut in cuts]
        assert (-1, "same") in places
        assert len(set(places)) == len(places)
        for cut in cuts:
            holder = record if cut.event < 0 else record.events[cut.event]
            assert b"".join(cut.pieces).decode() == holder.attributes[cut.key]


def test_a_decoder_process_gives_the_same_pieces_before_and_after_an_erasure():
    text = f"password={SECRET}, " + "é, again, " * 3000
    body = as_protobuf(request([span("7" * 32, attributes={"a": text})]))
    with closing(DecoderProcess()) as process:
        for _ in range(2):
            [cut] = process.prepare(body, False, "")[0].records[0].cuts
            assert b"".join(cut.pieces).decode() == scrub_text(text)
            memo.forget_all()
