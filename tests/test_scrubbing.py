"""Credentials go, wherever they are, and everything else stays."""

import base64
import json
import logging
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from spanlane.process import _ScrubbedLog
from spanlane.scrub import MARK, scrub_text
from spans import event, log, new_id, pairs, send, span, span_id

SECRET = "Zq7Xw2Lk9Vb4Nm1Tr8Yp3Hs6Df0Gj5Ca7Ue2Io9"
FORMS = [
    *(f"{prefix}%s" for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "sk-lf-", "sk_live_", "ghp_", "github_pat_")),
    *(f"{prefix}%s" for prefix in ("hf_", "gsk_", "xoxb-1-", "glpat-", "lsv2_pt_", "AIza", "ya29.", "tvly-")),
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.%s",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n%s\n-----END RSA PRIVATE KEY-----",
    "first line\nsk-%s",
    "Authorization: Bearer %s",
    "authorization: Basic %s==",
    "Authorization=Bearer%%20%s",
    "Cookie: theme=dark; sid=%s",
    "x-api-key: %s",
    "postgres://app:%s@db.example/shop",
    "redis://:p@%s@cache.example",
    "https://api.example/v1?key=%s&q=1",
    "https://files.example/a?X-Amz-Signature=%s",
    "https://hooks.slack.com/services/T01/B02/%s",
    "https://api.telegram.org/bot1234:%s/getMe",
    "Server=db;Uid=app;Pwd=%s;",
    "AccountName=a;AccountKey=%s==;",
    "export AWS_SECRET_ACCESS_KEY=%s",
    'DB_PASSWORD="two %s"',
    "GITHUB_TOKEN=%s",
    "curl -u app:%s https://api.example",
    "login --password %s",
    "my password is %s",
    "Client(api_key='%s')",
    "{'client_secret': '%s'}",
    '{"password": "two %s"}',
    '{"password": "a\\"%s"}',
    '{"headers": {"X-Api-Key": ["%s"]}}',
    '{"token": "%s"}',
]
IMAGE = random.Random(0).randbytes(3000)
ORDINARY = [
    "The password is incorrect. Reset your password: see the help page.",
    "The bearer of bad news has a task-decomposition-and-planning step and a risk-assessment-framework.",
    '{"input_tokens": 411, "max_tokens": 4096, "token": "the", "api_key": null, "session_id": "a1b2c3d4e5f6a7b8c9d0"}',
    '{"properties": {"password": {"type": "string", "description": "The password"}}, "required": ["password"]}',
    "https://example.com:8080/a?b=c@d and docker run -u 1000:1000",
    "data:image/png;base64," + base64.b64encode(IMAGE).decode() + "/AIza" + base64.b64encode(IMAGE).decode(),
    base64.urlsafe_b64encode(IMAGE).decode() + "-sk-" + base64.urlsafe_b64encode(IMAGE).decode(),
]


def depths(text):
    """As it is, in JSON, and in JSON in JSON."""
    once = json.dumps({"text": text, "next": 1})
    return text, once, json.dumps([once])


@pytest.mark.parametrize("form", FORMS)
def test_credentials_go_at_any_depth_of_json(form):
    plain, once, twice = map(scrub_text, depths(form % SECRET))
    for text in (plain, json.loads(once)["text"], json.loads(json.loads(twice)[0])["text"]):
        assert MARK in text
        assert SECRET[:12] not in text


@pytest.mark.parametrize("text", ORDINARY, ids=lambda text: text[:20])
def test_ordinary_text_stays(text):
    assert tuple(map(scrub_text, depths(text))) == depths(text)


pieces = st.sampled_from(["password", "token", "Bearer ", "cookie: a=", "://u:", SECRET, ": ", *"=\"'\\\n @,é{"])
texts = st.lists(pieces, max_size=6).map("".join)


@given(st.lists(st.dictionaries(texts | st.just("password"), texts | st.lists(texts, max_size=2)), min_size=3))
def test_json_stays_json(items):
    assert len(json.loads(scrub_text(json.dumps(items)))) == len(items)
    assert len(json.loads(json.loads(scrub_text(json.dumps(json.dumps(items)))))) == len(items)


def test_no_place_keeps_a_credential(server):
    run, key = new_id(), f"sk-{SECRET}"
    holder = {"text": key, key: 1, "nested": {"list": [{"password": SECRET}]}, "http.header.authorization": [SECRET]}
    places = [
        *({"attributes": pairs({"text": form % SECRET})} for form in FORMS),
        *({"attributes": pairs({name: SECRET})} for name in ("db.password", "OPENAI_API_KEY", "app.token")),
        {"attributes": pairs(holder)},
        {"name": key},
        {"traceState": f"a={key}"},
        {"status": {"code": 2, "message": key}},
        {"events": [event(key)]},
        {"events": [event("exception", holder)]},
        {"links": [{"traceId": run, "spanId": span_id(1), "attributes": pairs(holder)}]},
    ]
    kept = {"gen_ai.usage.input_tokens": 411, "session.id": SECRET[::-1], "has_password": True, "key": key}
    items = [span(run, n, 1) | place for n, place in enumerate(places, 2)]
    send(
        server, [span(run, attributes=kept), *items], resource=holder, scope={"name": key, "attributes": pairs(holder)}
    )
    send(server, [log(run, 1, body=key), log(run, 1, body=holder), log(run, 1, key, attributes=holder)], "logs")
    server.settle()
    step = server.get(f"/api/runs/{run}/spans/{span_id(1)}")
    assert (step["attributes"], len(step["events"])) == (kept | {"key": MARK}, 3)
    rows = server.sql(f"SELECT * FROM otel_traces WHERE TraceId = '{run}'")
    assert len(rows) == len(places) + 1
    assert SECRET[:12] not in json.dumps([step, rows, server.events(run), server.get(f"/api/runs/{run}")])


def test_errors_do_not_repeat_a_credential(server):
    reply = server.http.post("/v1/traces", content=b"{}", headers={"Content-Type": f"sk-{SECRET}"})
    assert MARK in reply.json()["message"]


def test_the_servers_log_is_scrubbed_with_its_tracebacks():
    error = ValueError(f"password={SECRET}")
    record = logging.makeLogRecord({"msg": "at %s", "args": (f"sk-{SECRET}",), "exc_info": (ValueError, error, None)})
    assert _ScrubbedLog().format(record) == f"at {MARK}\nValueError: password={MARK}"
