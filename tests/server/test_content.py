"""A step shows the content that was recorded, in whichever shape and layer it came."""

import json

import pytest
from playwright.sync_api import expect
from sketch import agent, chat, request, step, tool
from spans import JSON, new_id, span_id

MODEL = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o-mini"}
HIT = {"id": "faq-7", "content": "Boots ship <b>free</b>"}
RETRIEVER = {"openinference.span.kind": "RETRIEVER"}
FLAT_HIT = {f"retrieval.documents.0.document.{key}": value for key, value in HIT.items()}


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


@pytest.fixture
def store(server):
    def send(top):
        run = new_id()
        server.http.post("/v1/traces", content=json.dumps(request(top, trace=run)), headers=JSON).raise_for_status()
        return run

    return send


@pytest.fixture
def shown(server, store):
    return lambda top, number=1: server.get(f"/api/runs/{store(top)}/spans/{span_id(number)}")


def test_a_streamed_response_is_read_as_its_reply(server, store):
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Gate 4."}]}
    asks = {"type": "function_call", "call_id": "call_1", "name": "find_gate", "arguments": "{}"}

    def streamed(start, *output):
        response = {"id": "__fake_id__", "object": "response", "model": "gpt-4o-mini", "output": output, "tools": []}
        return step("generation", start, start + 1, attributes=MODEL | {"output.value": json.dumps([response])})

    run = f"/api/runs/{store(agent('desk', 0, 9, streamed(1), streamed(3, asks), streamed(5, reply)))}"
    empty, first, last = (server.get(f"{run}/spans/{span_id(n)}")["output_messages"] for n in (2, 3, 4))
    assert (empty, first[0]["parts"][0]["name"], last) == ([], "find_gate", [said("assistant", "Gate 4.")])
    assert server.get(run)["output_summary"] == "Gate 4."


@pytest.mark.parametrize("kept", [slice(None, 124), slice(-125, None)], ids=["first", "last"])
def test_messages_past_the_attribute_limit_come_from_the_whole_request(shown, kept):
    history = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}"} for n in range(91)]
    flat = [(f"llm.input_messages.{n}.message.{k}", v) for n, each in enumerate(history) for k, v in each.items()]
    whole = {"input.value": json.dumps({"messages": history}), "input.mime_type": "application/json"}
    call = shown(step("call", 0, 1, attributes=MODEL | whole | dict(flat[kept])))
    assert call["input_messages"] == [said(each["role"], each["content"]) for each in history]
    assert call["input"] == "Turn 90"


@pytest.mark.parametrize(
    ("in_history", "right"), [("Use euros.", ["Be kind.", "Use euros."]), ("Be kind.", ["Be kind."])]
)
def test_instructions_stand_beside_a_system_message_once(shown, in_history, right):
    content = {
        "gen_ai.system_instructions": [{"type": "text", "content": "Be kind."}],
        "gen_ai.input.messages": [said("system", in_history), said("user", "Hi")],
    }
    assert shown(chat(0, 1, attributes=content))["input_messages"][:-1] == [said("system", text) for text in right]


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (RETRIEVER | FLAT_HIT, ()),
        (
            {"openinference.span.kind": "RERANKER"}
            | {f"reranker.output_documents.0.document.{key}": value for key, value in HIT.items()},
            (),
        ),
        ({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [HIT]}, ()),
        (
            {"mlflow.spanType": '"RETRIEVER"', "mlflow.spanOutputs": [{"id": "faq-7", "page_content": HIT["content"]}]},
            (),
        ),
        ({"langsmith.span.kind": "retriever", "gen_ai.completion": json.dumps({"documents": [HIT]})}, ()),
        ({"langfuse.observation.type": "retriever", "langfuse.observation.output": json.dumps([HIT])}, ()),
        ({}, [("db.query.result", {"db.query.result.id": "faq-7", "db.query.result.document": HIT["content"]})]),
    ],
    ids=["openinference", "reranker", "genai", "mlflow", "langsmith", "langfuse", "openllmetry"],
)
def test_retrieved_documents(shown, attributes, events):
    found = shown(step("search", 0, 1, attributes=attributes, events=events))
    assert found["documents"] == [HIT]
    assert "Boots ship" in found["output"]


def test_the_page_lists_documents(server, store, page, tmp_path):
    more = {"input.value": "shipping?", "retrieval.documents.0.document.score": 0.8125}
    more |= {"retrieval.documents.1.document.content": "Long. " * 999}
    run = store(step("search", 0, 1, attributes=RETRIEVER | FLAT_HIT | more))
    page.goto(f"{server.url}/#/runs/{run}?span={span_id(1)}")
    pane = page.get_by_role("complementary", name="Step")
    for text in ("shipping?", "2 documents", "faq-7", "score 0.8125", HIT["content"], "Show all (5,994 characters)"):
        expect(pane).to_contain_text(text)
    page.screenshot(path=tmp_path / "documents.png")


def test_a_retried_call_takes_the_prompt_of_its_layer_but_only_the_last_takes_its_reply(shown):
    content = {"gen_ai.input.messages": [said("user", "Hi")], "gen_ai.output.messages": [said("assistant", "Hello")]}
    attempts = chat(1, 2, scope="client", error="Busy"), chat(3, 4, scope="client")
    calls = [shown(chat(0, 5, *attempts, attributes=content), number) for number in (2, 3)]
    assert [(each["input"], each["output"]) for each in calls] == [("Hi", None), ("Hi", "Hello")]


def test_a_tool_shows_what_its_inner_layer_recorded(shown):
    found = shown(tool("look", 0, 5, tool("look", 1, 4, args={"at": 1}, result="sky", scope="server")))
    assert (json.loads(found["input"]), found["output"]) == ({"at": 1}, "sky")


def test_a_reply_that_the_sender_dropped_is_no_divergence(server, store):
    asked = MODEL | {"input.value": "Hi"}
    whole, cut = step("call", 0, 1, attributes=asked | {"output.value": "Hello"}), step("call", 0, 1, attributes=asked)
    silent = store(cut)
    cut[0]["droppedAttributesCount"] = 4
    path = f"/api/runs/{store(whole)}/compare"
    assert server.get(f"{path}/{silent}")["first_divergence"]
    found = server.get(f"{path}/{store(cut)}")
    assert (found["first_divergence"], found["steps"][0]["unrecorded"]) == (None, ["reply"])
