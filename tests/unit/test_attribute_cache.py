"""Decoding with the cache and the bulk scan gives what scrubbing each text alone would, whatever came before."""

import random

import pytest
from spanlane.otlp import from_json, from_protobuf, intake
from spanlane.otlp.attribute_cache import AttributeCache
from spanlane.otlp.request import spell
from spanlane.scrub import scrub_attribute, scrub_text
from spans import as_json, as_protobuf, pairs, request, span, span_id

RUN = "5" * 32
KEYS = ["a", "b", "note", "db.password", "password\n", "token", "api_key", "input_tokens", "http.header.authorization"]
FORMS = ["%s", "sk-%s", "use ghp_%s here", "Bearer %s", '{"password": "%s"}', "postgres://app:%s@db/shop", "密 sk-%s"]
PLAIN = ["", "x", "plain", "token: how many", "hunter2", "密" * 300]


class Sender:
    """Draws on a small stock of texts, so that each comes new, again, and after the cache has dropped it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        secrets = ["".join(self.random.choices("abcdefXYZKQ0123456789", k=40)) for _ in range(2)]
        self.risky = [form % secret for form in FORMS for secret in secrets]
        self.keys = [*KEYS, f"sk-{secrets[0]}"]

    def text(self):
        return self.random.choice(self.risky if self.random.random() < 0.1 else PLAIN)

    def attributes(self):
        """A list of pairs, in which a key may be repeated."""
        found = []
        for _ in range(self.random.randrange(5)):
            key = self.random.choice(self.keys if self.random.random() < 0.3 else KEYS[:3])
            others = [7, 0.5, True, None, [self.text(), 1], {"password": self.text()}]
            found.append((key, self.text() if self.random.random() < 0.7 else self.random.choice(others)))
        return found

    def parts(self):
        return [(self.text(), self.attributes()) for _ in range(self.random.choice([0, 0, 1, 2]))]

    def span(self):
        return {
            "run": "" if self.random.random() < 0.1 else RUN,  # A span with no trace id is rejected.
            "texts": (self.text(), self.text(), self.text()),
            "attributes": self.attributes(),
            "events": self.parts(),
            "links": self.parts(),
        }


def on_the_wire(sent):
    def listed(attributes):
        return [pair for key, value in attributes for pair in pairs({key: value})]

    name, message, state = sent["texts"]
    link = {"traceId": RUN, "spanId": span_id(9)}
    return span(sent["run"], name=name) | {
        "status": {"message": message},
        "traceState": state,
        "attributes": listed(sent["attributes"]),
        "events": [{"name": text, "attributes": listed(its)} for text, its in sent["events"]],
        "links": [link | {"traceState": text, "attributes": listed(its)} for text, its in sent["links"]],
    }


def reference(sent):
    """Scrub every text, with no cache and no scan."""

    def scrubbed(attributes):
        each = [scrub_attribute(key, *spell(value)) for key, value in attributes]
        return {key: (text, kind) for key, text, kind in each}

    parts = [(scrub_text(text), scrubbed(its)) for text, its in sent["events"] + sent["links"]]
    return tuple(map(scrub_text, sent["texts"])), scrubbed(sent["attributes"]), parts


def decoded(record):
    def typed(holder):
        return {key: (text, holder.types.get(key)) for key, text in holder.attributes.items()}

    parts = [(event.name, typed(event)) for event in record.events]
    parts += [(link.trace_state, typed(link)) for link in record.links]
    return (record.name, record.message, record.trace_state), typed(record), parts


@pytest.mark.parametrize("seed", range(12))
def test_records_equal_the_plain_reference(seed, monkeypatch):
    # The smallest cache keeps nothing, the middle one keeps turning over, and the largest drops nothing.
    budget = [0, 4000, 1 << 20][seed % 3]
    monkeypatch.setattr(intake, "_cache", AttributeCache(budget, budget))
    monkeypatch.setattr(intake, "_SCANNED_AT_ONCE", [3, 20_000][seed % 2])
    sender, identities = Sender(seed), {}
    stock = [sender.span() for _ in range(40)]
    for _ in range(30):
        spans = sender.random.choices(stock, k=sender.random.randrange(1, 7))
        decoder, encode = sender.random.choice([(from_json, as_json), (from_protobuf, as_protobuf)])
        records, rejected = decoder.decode(encode(request(map(on_the_wire, spans))), "traces")
        accepted = [sent for sent in spans if sent["run"]]
        assert rejected == len(spans) - len(accepted)
        assert list(map(decoded, records)) == list(map(reference, accepted))
        # A repeat is recognized by its fingerprint, so that must not depend on the cache either.
        for sent, record in zip(accepted, records, strict=True):
            identity = record.fingerprint, record.size
            assert identities.setdefault(id(sent), identity) == identity
