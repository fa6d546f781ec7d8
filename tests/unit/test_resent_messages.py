"""A message that is sent again as a log record has the facts that reading it afresh would give."""

import random

from spanlane.normalize import normalize, resent_messages
from spanlane.otlp import from_json
from spans import as_json, log, new_id, request

NAMES = ["gen_ai.user.message", "gen_ai.system.message", "gen_ai.tool.message", "gen_ai.choice", "agent.routing"]


def decoded(sent, **origin):
    [record], _ = from_json.decode(as_json(request([sent], "logs", **origin)), "logs")
    return record


def test_remembered_facts_equal_fresh_ones():
    rng, records = random.Random(0), []
    for number in range(1, 1500):
        name, attributes = rng.choice(NAMES), rng.choice([{}, {"session.id": "a"}, {"gen_ai.request.model": "gpt-4o"}])
        if rng.random() < 0.3:
            name, attributes = "", attributes | {"event.name": name}
        body = rng.choice([{"content": "Hello"}, {"content": "Again", "id": "call_1"}, "Hello"])
        sent = log(new_id(), number, name, body, attributes, time=number)
        sent |= rng.choice([{}, {"flags": 0x300}, {"droppedAttributesCount": 2}, {"severityText": "ERROR"}])
        records.append(decoded(sent, app=rng.choice("ab"), scope={"name": rng.choice("xy")}))
    remembered = list(map(normalize, records))
    assert len({id(span.facts) for span in remembered}) < len(records)
    for record, span in zip(records, remembered, strict=True):
        resent_messages.forget()
        assert normalize(record) == span


def test_repeats_share_their_facts():
    first, second = (decoded(log(new_id(), n, "gen_ai.user.message", {"content": "Hello"}, time=n)) for n in (1, 2))
    assert normalize(first).facts is normalize(second).facts
    assert normalize(second).facts.input == "Hello"
