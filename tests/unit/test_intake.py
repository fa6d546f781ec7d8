"""A record comes out the same whether its attributes are new, known, or in another order or encoding."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict
from spanlane.common.memo import Memo
from spanlane.ingest.prepare import prepare
from spanlane.scrub.marks import mark
from spans import as_json, as_protobuf, event, new_id, pairs, request, span

SECRET = "sk-Zq81mVx0pLr7Tc42WyHn"
keys = st.sampled_from(["a", "b", "note", "db.password", "password\n", SECRET])
values = st.sampled_from(["", "plain", "密" * 300, "token: how many", f"use {SECRET} here", 7, 0.5, True, [SECRET, 1]])
attributes = st.dictionaries(keys, values)


def records(spans, is_json=False):
    arrival, _ = prepare((as_json if is_json else as_protobuf)(request(spans)), "traces", is_json, "")
    return [asdict(record) | {"origin": None} for record in arrival.records]


@given(st.lists(st.tuples(attributes, attributes, st.sampled_from(["step", SECRET])), min_size=1, max_size=4))
def test_a_record_is_the_same_however_often_and_however_it_comes(items):
    run = new_id()

    def made(order):
        def fresh(these):  # Nothing is known of these from an earlier example.
            return {f"{run}.{key}": value for key, value in order(these.items())}

        return [
            span(run, n, None, name, fresh(own), events=[event(name, fresh(other))])
            for n, (own, other, name) in enumerate(items, 1)
        ]

    first = records(made(list))
    assert SECRET not in repr(first)
    for is_json in (False, False, False, True, True, True):
        assert records(made(list), is_json) == first
    assert records(made(reversed)) == first


def test_any_difference_changes_the_fingerprint():
    run = new_id()
    changes = [
        {},
        {"name": "other"},
        {"attributes": pairs({"a": "2", "b": "1"})},
        {"attributes": pairs({"a": "1"})},
        {"status": {"code": 2}},
        {"events": [event("e")]},
        {"events": [event("e", time=1)]},
        {"events": [event("e", {"a": "1"})]},
        {"links": [{"traceId": run}]},
    ]
    found = records([span(run, attributes={"a": "1", "b": "2"}) | change for change in changes])
    assert len({record["fingerprint"] for record in found}) == len(changes)


def test_of_a_repeated_key_only_the_last_value_counts():
    plain = span(new_id(), attributes={"a": "text"})
    assert records([plain | {"attributes": pairs({"a": 1}) + plain["attributes"]}]) == records([plain])


def test_a_rejected_span_leaves_nothing_for_a_later_one():
    run = new_id()
    secret = {f"{run}.password": "hunter2"}
    for _ in range(3):
        assert records([span("", attributes=secret)]) == []
    alone = records([span(run)])
    assert records([span("", attributes=secret), span(run)]) == alone
    assert records([span(run, attributes=secret)])[0]["attributes"] == dict.fromkeys(secret, mark(b"hunter2"))


def test_a_credential_among_very_many_new_attributes_goes():
    run = new_id()
    spans = [span(run, n, attributes={f"{run}.{n}.{k}": "text" for k in range(9000)}) for n in range(1, 6)]
    for each in spans[::2]:
        each["attributes"][4000:4000] = pairs({"note": f"{each['spanId']} {SECRET}"})
    assert [
        record["attributes"].get("note", "").endswith(mark(SECRET.encode())) for record in records(spans, True)
    ] == [1, 0, 1, 0, 1]


def test_a_memo_stays_bounded_and_keeps_what_is_in_use():
    computed = []
    memo = Memo(lambda key: computed.append(key) or key.upper(), len, 10_000)
    for n in range(1000):
        assert (memo["common"], memo[f"rare{n}"], memo["x" * 5000]) == ("COMMON", f"RARE{n}", "X" * 5000)
    assert (computed.count("common"), len(memo) + len(memo.older) < 100) == (1, True)
