"""Credentials go, wherever they are, and everything else stays."""

import base64
import io
import json
import logging
import random
import re
import string
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from serving import stand_in
from spanlane.features.backup import archive as backup
from spanlane.ingest.decoder_process import DecoderProcess
from spanlane.ingest.process import _ScrubbedLog
from spanlane.scrub import format_1, marks, readers, scrub_attribute, scrub_text, suspects
from spanlane.scrub.ids import stored_forms
from spanlane.store import schema, scrub_key
from spanlane.store.engines.embedded import EmbeddedEngine
from spanlane.store.engines.remote import RemoteEngine
from spans import as_protobuf, event, log, new_id, pairs, request, send, span, span_id

AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a"}
MARK = "[redacted:"
SECRET = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=39))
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
    "\x1b[1;31mghp_%s\x1b[m",
    "\x1b[1mPassword\x1b[0m: \x1b[33m%s\x1b[0m",
    'env["SEARCH_API_KEY"] = "%s"',
    'secret: str = "%s"',
    "Access Key: %s",
    "**Passphrase:** %s",
    "The password for user ada is %s.",
    "<ClientSecret>%s</ClientSecret>",
    '<add key="DbPassword" value="%s"/>',
    "- name: SMTP_PASSWORD\n  value: %s",
    '{"name": "CI_TOKEN", "value": "%s"}',
    "mysql://root:x/%s@db/shop",
    "MAIL_PASS=%s",
    "MAPS_KEY=%s",
    '{"password":\n  "%s"}',
    '{"credentials": "ada:%s"}',
    "│ client_secret │ %s │",
    "Generated key: %s",
    '<input type="password" name="pin" value="%s">',
    'get(url, auth=("ada", "%s"))',
    "git clone https://%s@git.example/shop.git",
    "DB_PASSWORD=a&b;%s",
    "machine example.com login ada password %s",
    "hf_a_long_name_of_many_plain_words_password=%s",
    "requirepass ab3!%s",
    "https://a$%s@git.example/shop.git",
    'let api_key: String = String::from("%s");',
    'secret := []byte("%s")',
    'token = Some(Box::new("%s"))',
    "sqlplus -S app/%s@db",
    "jdbc:oracle:thin:app/%s@//db:1521/shop",
    "echo %s | docker login -u ada --password-stdin",
    "printf '%%s' '%s'|sudo -S true",
    "Recovery Key 12: %s",
    "Invalid token given: %s.",
    "A password was created for ada@db: %s",
    "I reset the password to `%s` today.",
    "Sign in to the portal using %s.",
    "Kennwort: %s",
    "Contraseña: %s",
    "ПАРОЛЬ=%s",
    "密码: %s",
    "wpa_psk=%s",
    "DB_PSWD=%s",
    "API_KEY_SEARCH=%s",
    "oc login https://cluster.example -u ada -p %s",
    "sqlcmd -S db -U sa -P '%s'",
    "ldapwhoami -x -D cn=ada -w %s",
    'connect("jdbc:mysql://db:3306/shop", "app", "%s")',
    "smtp.login('ada@mail.example', '%s')",
    "app:%s@unix(/run/db.sock)/shop",
    "secret_for_hooks = '%s'",
    'token = config.token or "%s"',
    "acmekey-live-%s",
    *(f"{prefix}%s" for prefix in ("gldt-", "pscale_pw_", "sntryu_", "ATATT3", "dp.pt.", "llx-")),
    '{"OptionName": "DbPassword", "OptionValue": "%s"}',
    "- Key: ApiKey\n  StringValue: %s",
    '<dt><b>Password:</b></dt>\n<dd class="mono"><code>%s</code></dd>',
    "user,password\nada,%s",
    '"api_key","user"\r\n"%s","Lovelace, Ada"\r\n',
    "id\ttoken\tuser\n1\t%s\tada",
    "| User | Password |\n|---|---|\n| ada | %s |",
    " id | secret \n----+--------\n  1 | %s",
]
IMAGE = random.Random(0).randbytes(3000)
ORDINARY = [
    '{"prior_authorization": "approved", "credentials": "RN, MSN", "password": "Enter your password"}',
    "UPDATE staff SET password=$2, secret=? WHERE id=$1",
    "https://news.example/sk-telecom-posts-q2-2025-results and xai-grok-3-mini-fast-latest",
    "secret = config.SIGNING_SECRET; connect(password=password, api_key=load_key(path), pwd=None)",
    "credentials = base64.b64encode(pair)",
    '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "cache_key": "9f86d081884c7d659a2feaa0c55ad015"}',
    'input("Password: ") <a accesskey="n"> PWD=/home/ada API_KEY=${API_KEY} password=[redacted]',
    "Password reset for user: 9f86d081884c7d659a2feaa0c55ad015. Log in with single-sign-on-2024.",
    '{"name": "reset_password", "call_id": "9f86d081884c7d659a2feaa0c55ad015", "password": null, "maxValue": 1234567}',
    'api_key = str(getenv("SEARCH_API_KEY_2")); echo 9f86d081884c7d659a2feaa0c55ad015 | wc -c',
    "id,next_page_token\n1,9f86d081884c7d659a2feaa0c55ad015",
    "password,id\nhidden,9f86d081884c7d659a2feaa0c55ad015\n\n9f86d081884c7d659a2feaa0c55ad015,a",
    """reset_password(account="9f86d081884c7d659a2feaa0c55ad015"), secret_arn = '9f86d081884c7d659a2feaa0c55ad015'""",
    f'{{"token_address": "{SECRET}", "file": "key-9f86d081884c7d659a2feaa0c55ad015", "at": "page-token-{SECRET}"}}',
    base64.urlsafe_b64encode(IMAGE).decode() + "key_" + SECRET,
    'order(api_key, "9f86d081884c7d659a2feaa0c55ad015"); secret_made_by=9f86d081884c7d659a2feaa0c55ad015',
    "docker login registry.example && docker run -p 8080:80/udp shop; zip -r a.zip . | grep -P 9f86d081884c",
    "<th>Password</th><th>Last changed in 2024</th>",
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


def test_a_table_loses_only_its_secrets():
    rng = random.Random(0)
    rows = [[*(rng.randbytes(12).hex() for _ in range(6)), "active"] for _ in range(40)]
    rows[3] = [rows[3][0], "", "", "", "", "", "forgot password"]
    # The last column is named for nothing, but one of its values gives itself away.
    rows[5][6] = f"sk-{SECRET}"

    def table(rows):
        return "\n".join(map(",".join, [["id", "password", "api_key", "token", "secret", "db_pass", "note"], *rows]))

    clean = [
        [marks.mark(cell.encode()) if cell and (0 < n < 6 or SECRET in cell) else cell for n, cell in enumerate(row)]
        for row in rows
    ]
    assert tuple(map(scrub_text, depths(table(rows)))) == depths(table(clean))


pieces = st.sampled_from(
    [
        "password",
        "token",
        "Bearer ",
        "cookie: a=",
        "://u:",
        "sk-",
        "value",
        " is ",
        "</",
        SECRET,
        ": ",
        *"=\"'\\\n @,é{>[",
    ]
)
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
    assert (step["attributes"], len(step["events"])) == (kept | {"key": step["attributes"]["key"]}, 3)
    assert re.fullmatch(marks.PATTERN, step["attributes"]["key"])
    rows = server.sql(f"SELECT * FROM otel_traces WHERE TraceId = '{run}'")
    assert len(rows) == len(places) + 1
    assert SECRET[:12] not in json.dumps([step, rows, server.events(run), server.get(f"/api/runs/{run}")])


def test_errors_do_not_repeat_a_credential(server):
    reply = server.http.post("/v1/traces", content=b"{}", headers={"Content-Type": f"sk-{SECRET}"})
    assert MARK in reply.json()["message"]


def test_the_servers_log_is_scrubbed_with_its_tracebacks():
    error = ValueError(f"password={SECRET}")
    record = logging.makeLogRecord({"msg": "at %s", "args": (f"sk-{SECRET}",), "exc_info": (ValueError, error, None)})
    key, password = marks.mark(f"sk-{SECRET}".encode()), marks.mark(SECRET.encode())
    assert _ScrubbedLog().format(record) == f"at {key}\nValueError: password={password}"


def jumbles(count):
    rng = random.Random(0)
    parts = [*(part for form in FORMS for part in form.split("%s")), *[SECRET, "hunter2", *"\"' \n,:=[]@"] * 8]
    return ["".join(rng.choices(parts, k=rng.randint(1, 7))) for _ in range(count)]


def test_scrubbing_again_changes_nothing_and_json_stays_json():
    for text in jumbles(3000):
        plain, once, twice = clean = list(map(scrub_text, depths(text)))
        assert list(map(scrub_text, clean)) == clean
        assert json.loads(once)["next"] == json.loads(json.loads(twice)[0])["next"] == 1
        assert plain == text or list(suspects([msgspec.msgpack.encode(("note", text))])) == [0]


@pytest.mark.parametrize("name", ["db.password", "http.request.header.authorization", "app.token", "MAPS_KEY"])
def test_an_attribute_is_scrubbed_once(name):
    clean = scrub_attribute(name, SECRET, None)
    assert clean == (name, marks.mark(SECRET.encode()), None) == scrub_attribute(*clean)


def test_text_beyond_a_rules_reach_changes_nothing():
    gap = "\n.\n" * ((readers.BEHIND + readers.LEAD) // 3)
    for before, form in zip(jumbles(len(FORMS)), FORMS, strict=True):
        assert scrub_text(before + gap + form % SECRET).endswith(scrub_text(form % SECRET))


def test_a_mark_depends_on_the_secret_and_the_key(monkeypatch):
    first = scrub_text(f"password={SECRET}")
    assert scrub_text(f"password={SECRET}") == first != scrub_text(f"password={SECRET}1")
    monkeypatch.setattr(marks, "_key", b"another store")
    assert scrub_text(f"password={SECRET}") != first


def test_a_decoder_process_makes_the_same_marks():
    body = as_protobuf(request([span(new_id(), attributes={"db.password": SECRET})]))
    with closing(DecoderProcess()) as decoder:
        arrival, _ = decoder.prepare(body, False, "")
    assert marks.mark(SECRET.encode()) in str(arrival.columns.to_pylist())


def test_processes_that_start_at_once_get_one_key(tmp_path, monkeypatch):
    with stand_in(tmp_path) as clickhouse, closing(RemoteEngine(clickhouse.url)) as engine:
        schema.migrate(engine)
        with ThreadPoolExecutor(6) as threads:
            [key] = set(threads.map(scrub_key.load, [engine] * 6))
        # As if it had looked just before the first one wrote.
        answers = iter([lambda _: None, scrub_key._stored])
        monkeypatch.setattr(scrub_key, "_stored", lambda engine: next(answers)(engine))
        assert scrub_key.load(engine) == key
        assert engine.query("SELECT key FROM spanlane_store.scrub_key").num_rows == 1


def test_a_restore_keeps_the_key(tmp_path):
    with closing(EmbeddedEngine(tmp_path / "first")) as engine:
        schema.migrate(engine)
        key, file = scrub_key.load(engine), io.BytesIO(b"".join(backup.dump(engine)))
    with closing(EmbeddedEngine(tmp_path / "second")) as engine:
        backup.load(engine, file)
        assert scrub_key.load(engine) == key


def test_users_cannot_read_the_key(server):
    reply = server.http.post("/api/sql", json={"sql": "SELECT key FROM spanlane_store.scrub_key"})
    assert "ACCESS_DENIED" in reply.text


def test_ids_that_look_like_tokens_stay_apart_and_usable(server):
    ids = {new_id(): f"sk-{SECRET}{new_id()}" for _ in range(2)}
    send(server, [span(run, attributes=AGENT | {"session.id": id, "user.id": id}) for run, id in ids.items()])
    server.settle()
    for run, id in ids.items():
        assert [each["id"] for each in server.get(f"/api/sessions/{id}")["runs"]] == [run]
        assert [each["last_run_id"] for each in server.get(f"/api/sessions?user_id={id}")["sessions"]] == [run]
        assert [each["id"] for each in server.get(f"/api/runs?session_id={id}")["runs"]] == [run]
        assert server.http.delete(f"/api/users/{id}").json()["runs"] == 1


def test_an_id_is_found_as_format_1_stored_it(server):
    run, id = new_id(), f"{new_id()}/sk-telecom-support-desk-42"
    old = format_1.scrub_text(id)
    assert stored_forms(id) == [id, old]
    send(server, [span(run, attributes=AGENT | {"session.id": old})])
    server.settle()
    assert [each["id"] for each in server.get(f"/api/sessions/{id}")["runs"]] == [run]
    # Other ids were stored in the same form, so those runs go only when that form itself is named.
    answer = server.http.delete(f"/api/sessions/{id}").json()
    assert (answer["runs"], answer["shared_id"]) == (0, old)
    assert server.http.delete(f"/api/sessions/{old}").json()["run_ids"] == [run]
