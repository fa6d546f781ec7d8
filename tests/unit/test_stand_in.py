"""Who the stand-in answers, what it refuses, and how it keeps a conversation's history."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from recorded_replies import in_order, saying, text, tool_call
from spanlane.client.errors import ClientError
from spanlane.rerun import loopback
from spanlane.rerun.apis.stored_responses import StoredResponses
from spanlane.rerun.stand_in import StandIn

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
CHAT = "/v1/chat/completions"


def said(role, *parts):
    return {"role": role, "parts": list(parts)}


@pytest.fixture
def stand_in():
    with StandIn() as stand_in:
        stand_in.use(in_order(saying(text("Private words"), request=[said("user", text("Hello"))])))
        yield stand_in


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False) as client:
        yield client


def message_of(response):
    return response.json()["error"]["message"]


def test_the_key_may_be_in_the_address_or_a_header(stand_in, http):
    bare = f"http://localhost:{stand_in.port}"
    for url, headers in [
        (stand_in.url, {"authorization": "Bearer the-apps-own"}),
        (bare, {"authorization": f"Bearer {stand_in.key}"}),
        (bare, {"x-api-key": stand_in.key}),
    ]:
        stand_in.use(in_order(saying(text("Private words"))))
        assert "Private words" in http.post(url + CHAT, json=HELLO, headers=headers).text


@pytest.mark.parametrize(
    ("has_key", "headers", "status"),
    [
        (False, {}, 401),
        (False, {"authorization": b"Bearer caf\xe9"}, 401),
        (True, {"host": "shop.example"}, 403),
        (True, {"origin": "http://localhost:3000"}, 403),
    ],
)
def test_other_callers_learn_nothing_and_use_up_nothing(stand_in, http, has_key, headers, status):
    url = stand_in.url if has_key else f"http://127.0.0.1:{stand_in.port}"
    for path in (CHAT, "/spanlane/tool"):
        response = http.post(url + path, json=HELLO, headers=headers)
        assert response.status_code == status
        assert "Private" not in response.text and stand_in.key not in response.text
    assert http.post(stand_in.url + CHAT, json=HELLO).status_code == 200
    assert (stand_in.requests, stand_in.outcome().divergence) == (1, None)


@pytest.mark.parametrize("content", [b"", b"[]", b"{", b'{"a": "\xff"}', b'{"a":' * 100_000], ids=range(5))
def test_a_body_that_is_no_object_is_refused(stand_in, http, content):
    response = http.post(stand_in.url + CHAT, content=content)
    assert response.status_code == 400 and "JSON" in message_of(response)
    assert stand_in.refused == [message_of(response)]


@pytest.mark.parametrize("path", [CHAT, "/v1/responses", "/v1/messages"])
def test_fields_of_the_wrong_type_get_an_answer(stand_in, http, path):
    fields = ["messages", "input", "system", "instructions", "tools", "model", "stream", "previous_response_id"]
    odd = [None, 1, "x", [], [1], [None], [[]], {}, {"a": 1}, [{"role": 1, "content": [{"type": []}]}]]
    for field in fields:
        for value in odd:
            stand_in.use(in_order(saying(text("Hi"), request=[said("user", text("Hello"))])))
            assert http.post(stand_in.url + path, json=HELLO | {field: value}).status_code in (200, 400)


def test_a_body_may_come_in_chunks_and_has_a_limit(stand_in, http, monkeypatch):
    pieces = [b'{"messages": [{"role": "user",', b' "content": "Hello"}]}']
    assert http.post(stand_in.url + CHAT, content=iter(pieces)).status_code == 200
    monkeypatch.setattr(loopback, "MAX_REQUEST_BYTES", 1 << 20)
    for content in (b" " * (8 << 20), iter([b" " * (1 << 19)] * 16)):
        response = http.post(stand_in.url + CHAT, content=content)
        assert (response.status_code, message_of(response)) == (413, "The request is larger than the limit of 1 MiB.")


def test_a_divergence_reaches_the_caller_with_its_step_and_words(stand_in, http):
    response = http.post(stand_in.url + "/v1/messages", json={"messages": [{"role": "user", "content": "Goodbye"}]})
    divergence = stand_in.outcome().divergence
    assert (response.status_code, response.headers["x-should-retry"]) == (400, "false")
    assert all(words in message_of(response) for words in (divergence.span_id, "Hello", "Goodbye"))


def test_a_reply_is_held_back_for_its_tools(stand_in, http):
    class Guard:
        refusal = None

        def check(self, calls):
            return f"{calls[0]['name']} has no result"

    stand_in.tools = Guard()
    stand_in.use(in_order(saying(tool_call("c1", "refund"))))
    response = http.post(stand_in.url + CHAT, json=HELLO)
    assert response.status_code == 400 and "tool_calls" not in response.text
    assert stand_in.outcome().divergence.reason == "refund has no result"


@pytest.mark.parametrize("holds_history", [True, False])
def test_a_request_may_name_the_previous_response(stand_in, http, holds_history):
    first = [said("user", text("Hello"))]
    result = said("tool", {"type": "tool_call_response", "id": "c1", "response": "Found"})
    second = [*first, said("assistant", tool_call("c1")), result] if holds_history else [result]
    stand_in.use(in_order(saying(tool_call("c1"), request=first), saying(text("Done"), request=second)))
    url = stand_in.url + "/v1/responses"
    previous = http.post(url, json={"input": "Hello"}).json()["id"]
    output = {"type": "function_call_output", "call_id": "c1", "output": "Found"}
    assert "Done" in http.post(url, json={"input": [output], "previous_response_id": previous}).text
    assert stand_in.outcome().divergence is None


def test_references_are_written_out_but_for_one_from_before_the_run():
    stored, reply = StoredResponses(), {"type": "message", "id": "msg_1"}
    stored.remember({"input": "a", "previous_response_id": "earlier"}, {"id": "r1", "output": [reply]})
    stored.remember({"input": "b", "previous_response_id": "r1"}, {"id": "r2", "output": []})
    request = {"input": [{"type": "item_reference", "id": "msg_1"}], "previous_response_id": "r2"}
    assert stored.expand(request) == {
        "input": [{"role": "user", "content": "a"}, reply, {"role": "user", "content": "b"}, reply],
        "previous_response_id": "earlier",
    }


def test_parallel_callers_get_their_own_replies(stand_in, http):
    names = [f"city {n}" for n in range(40)]
    stand_in.use(in_order(*(saying(text(name.upper()), request=[said("user", text(name))]) for name in names)))

    def ask(name):
        reply = http.post(stand_in.url + CHAT, json={"messages": [{"role": "user", "content": name}]}).json()
        return reply["choices"][0]["message"]["content"]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, reversed(names))) == [name.upper() for name in reversed(names)]


def test_an_open_connection_gets_nothing_once_it_has_stopped(http):
    with StandIn() as stand_in:
        stand_in.use(in_order(saying(text("One")), saying(text("Two"))))
        assert http.post(stand_in.url + CHAT, json=HELLO).status_code == 200
    with pytest.raises(httpx.TransportError):
        http.post(stand_in.url + CHAT, json=HELLO)
    assert stand_in.outcome().matched == 1


def test_a_port_in_use_is_named(stand_in):
    with pytest.raises(ClientError, match=f"cannot listen on port {stand_in.port}"):
        StandIn(stand_in.port)
