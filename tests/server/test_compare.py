"""Comparing runs and prompts, through the API, the command line and the inspector."""

import json
import subprocess
import sys
import uuid

import pytest
from playwright.sync_api import expect
from sketch import agent, chat, request, step, tool
from spans import JSON, new_id, span_id

MARKUP = "<img src=x onerror=alert(1)>"


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def call(start, *messages, reply="Done.", **more):
    content = {"gen_ai.input.messages": list(messages), "gen_ai.output.messages": [said("assistant", reply)]}
    return chat(start, start + 5, attributes=content | more)


@pytest.fixture
def store(server):
    def send(*tops):
        run = new_id()
        server.http.post("/v1/traces", content=json.dumps(request(*tops, trace=run)), headers=JSON).raise_for_status()
        return run

    return send


@pytest.fixture
def compare(server, store):
    return lambda a, b, **params: server.get(f"/api/runs/{store(a)}/compare/{store(b)}", **params)


def shop(question="Where is order 1001?", result="shipped", extra=(), name="shop", error=None):
    """Span 1 is the agent, 3 the tool and 4 the last model call."""
    asked = said("user", question)
    return agent(
        name,
        0,
        100,
        call(1, asked, reply="Looking."),
        tool("track", 10, 20, args={"order": 1}, result=result),
        call(50, asked, said("tool", result), reply=result),
        *extra,
        attributes={"gen_ai.output.messages": [said("assistant", result)]},
        error=error,
    )


def test_the_first_divergence_is_the_cause_however_deep_in_the_content(compare):
    found = compare(shop(result="x " * 50_000 + "shipped"), shop(result="x " * 50_000 + "lost"))
    first = found["first_divergence"]
    assert (first["a"], first["b"]) == (span_id(3), span_id(3))
    assert "track" in first["reason"] and "lost" in first["reason"]
    assert [row["differences"] for row in found["steps"]] == [["output"], [], ["output"], ["input", "output"]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2031-02-03T04:05Z", "2032-03-04T05:06Z"),
        ("datetime(2031, 2, 3, 4, 5)", "datetime(2031, 2, 3, 4, 6)"),
        ("ABCDEFAB-ABCD-ABCD-ABCD-ABCDEFABCDEF", "FBCDEFAB-ABCD-ABCD-ABCD-ABCDEFABCDEF"),
        ("at 0x7f00aa", "at 0x7f00bb"),
        *((f"{prefix}_X", f"{prefix}_Y") for prefix in ("call", "toolu", "tooluse", "resp", "msg", "fc", "rs")),
        ("chatcmpl-X", "chatcmpl-Y"),
        ("thread-" + "x" * 15 + "1", "thread-" + "y" * 15 + "1"),
        ("ab" * 8, "cd" * 8),
        *((f"1.5{unit}", f"2.5{unit}") for unit in ("ms", " µs", "ns", " milliseconds", "s", " seconds")),
    ],
)
def test_one_generated_value_in_long_prose_is_no_divergence(compare, one, other):
    def run(value):
        return agent("a", 0, 9, tool("look", 1, 2, result=f"{'and so on, ' * 20}{value} at last"))

    assert compare(run(one), run(other))["first_divergence"] is None
    assert compare(run(one), run("nothing"))["first_divergence"]


def test_generated_ids_and_times_are_no_divergence(compare):
    def noisy(n):
        text = f"{uuid.uuid4()} <Cart object at 0x7f3a9c00{n}0> call_Ab{n}x 2026-03-0{n}T10:00:0{n}Z took {n}1 ms"
        return shop(f"Now: 2026-03-0{n}T10:00:0{n}Z", json.dumps({"note": text, "request_id": n, "elapsed": n / 7}))

    assert compare(noisy(1), noisy(2))["first_divergence"] is None


@pytest.mark.parametrize(
    "question", ["Order 100{}?", "Order 400638133393123{}?", "On 2026-03-0{}", "At 2026-03-0{}T10:30:00", "REQ-471{}"]
)
def test_what_a_user_chose_is_a_divergence(compare, question):
    assert compare(shop(question.format(1)), shop(question.format(2)))["first_divergence"]["b"] == span_id(2)


def instructed(system, **more):
    return agent("a", 0, 9, call(1, said("system", system), said("user", "Hello"), **more))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("We close at 18:30:00.", "We close at 16:30:00."),
        ("Orders count until 23:59:59.", "Orders count until 21:59:59."),
        ("The sale ends 2040-01-05 12:00.", "The sale ends 2040-01-06 12:00."),
        ("Give up after 250 ms.", "Give up after 900 ms."),
        ("Wait at most 1.5 seconds.", "Wait at most 4.5 seconds."),
        ("Be brief.", ""),
    ],
)
def test_an_edited_system_prompt_is_a_divergence(compare, one, other):
    assert " at system: " in compare(instructed(one), instructed(other))["first_divergence"]["reason"]


def test_it_says_where_only_masked_values_differ(server, store, page, tmp_path):
    a, b = (store(instructed(f"It is now 2026-03-01T10:00:1{n}Z.")) for n in (1, 2))
    found = server.get(f"/api/runs/{a}/compare/{b}")
    assert (found["first_divergence"], found["masked_count"], found["steps"][1]["masked"]) == (None, 1, ["system"])
    assert server.get(f"/api/runs/{a}/compare/{a}")["masked_count"] == 0
    command = [sys.executable, "-m", "spanlane", "compare", a, b]
    printed = subprocess.run(command, env=server.env, capture_output=True, text=True, check=True)
    assert "only masked values differ" in printed.stdout + printed.stderr
    page.goto(f"{server.url}/#/compare/{a}/{b}")
    expect(page.locator(".compare-verdict")).to_contain_text("Only masked values differ, in 1 step")
    page.locator("button.compare-row", has_text="masked").click()
    expect(page.locator(".compare-pane ins")).to_contain_text("2")
    page.screenshot(path=tmp_path / "masked.png")


def test_what_was_not_recorded_was_not_removed(server, store):
    good = store(instructed("You sell hats."))
    failed, silent = (store(agent("a", 0, 9, chat(1, 6, error=error))) for error in ("Refused", None))
    assert server.get(f"/api/runs/{good}/compare/{failed}")["first_divergence"]["reason"].startswith("The status")
    found = server.get(f"/api/runs/{good}/compare/{silent}")
    assert (found["first_divergence"], found["unrecorded_count"]) == (None, 1)
    diff = server.get(f"/api/runs/{good}/compare/{silent}/diff", a=span_id(2), b=span_id(2))
    assert (diff["input"], diff["input_recorded"], diff["unrecorded"]) == ([], False, ["system", "messages", "reply"])


def test_a_search_that_finds_nothing_is_a_divergence(compare):
    def search(**found):
        return step("find", 0, 5, attributes={"openinference.span.kind": "RETRIEVER", "input.value": "hats"} | found)

    found = compare(search(**{"retrieval.documents.0.document.content": "Felt hats"}), search())
    assert "Felt hats" in found["first_divergence"]["reason"]


def test_generated_values_in_a_frameworks_state_are_no_divergence(compare):
    def run(run_id, call_id, tokens):
        printed = f"Event(run_id='{run_id}', usage={{'total_tokens': {tokens}}}, id='{call_id}', text='{'la ' * 90}"
        state = json.dumps({"tags": {"engine.run_id": run_id}, "event": printed[:197] + "..."})
        return step("flow", 0, 5, attributes={"openinference.span.kind": "CHAIN", "input.value": state})

    found = compare(run("kQwErTyUiO", "call_9", 99), run("zXcVbNmAsD", "call_10", 1200))
    assert (found["first_divergence"], found["masked_count"]) == (None, 1)


def test_a_call_is_compared_by_what_its_other_layer_recorded(compare):
    def run(question):
        content = {"gen_ai.input.messages": [said("user", question)]}
        return agent("a", 0, 9, chat(1, 8, chat(2, 7, scope="client"), attributes=content))

    rows = compare(run("Tea?"), run("Coffee?"))["steps"]
    assert [row["differences"] for row in rows if row["a"]["kind"] == "llm"] == [["input"]]


def test_an_extra_step_leaves_the_others_aligned(compare):
    longer = shop(extra=[tool("track", 25, 30, args={"order": 2})])
    found = compare(shop(), longer)
    assert [row["differences"] for row in found["steps"]] == [[], [], [], ["only_b"], []]
    assert found["first_divergence"] == {"a": span_id(4), "b": span_id(5), "reason": "Only B ran tool track of shop"}
    assert compare(longer, shop())["first_divergence"]["a"] == span_id(5)


def test_an_extra_wrapper_leaves_what_is_inside_aligned(compare):
    inner = tool("track", 10, 20, result="ok")
    found = compare(agent("a", 0, 50, inner), agent("a", 0, 50, step("retry", 5, 30, inner)))
    assert (found["step_count"], found["different_count"]) == (3, 1)


def test_order_counts_only_where_steps_ran_in_turn(compare):
    def team(first, second, gap):
        return agent("lead", 0, 99, agent(first, 1, 20), agent(second, 2 + gap, 15 + gap))

    def lookups(*cities):
        tools = [tool("weather", 10 + 5 * n, 12 + 5 * n, args={"in": c}, result=c) for n, c in enumerate(cities)]
        return agent("a", 0, 99, call(1), *tools, call(50, *(said("tool", city) for city in cities)))

    assert compare(team("x", "y", 0), team("y", "x", 0))["first_divergence"] is None
    assert compare(lookups("Oslo", "Rome"), lookups("Rome", "Oslo"))["first_divergence"] is None
    assert "order" in compare(team("x", "y", 30), team("y", "x", 30))["first_divergence"]["reason"]


def test_pages_and_the_diff_of_a_step(server, store):
    def long(odd):
        return agent("a", 0, 999, *(tool("t", n, n + 1, args={"n": n}, result=f"r{n == odd}") for n in range(300)))

    path = f"/api/runs/{store(long(None))}/compare/{store(long(250))}"
    found = server.get(path, limit=10)
    assert (len(found["steps"]), found["step_count"], found["different_count"]) == (10, 301, 1)
    row = found["first_divergence_step"]
    assert server.get(path, cursor=found["first_divergence_cursor"])["steps"][0] == row
    assert server.get(path, different=True)["steps"] == [row]
    diff = server.get(f"{path}/diff", a=row["a"]["span_id"], b=row["b"]["span_id"])
    assert (diff["input"], [change["path"] for change in diff["output"]]) == ([], [["result"]])
    assert server.http.get(f"{path}/diff").status_code == 422
    assert server.http.get(path[:-32] + new_id()).status_code == 404


def edited_prompt():
    def tools(*names):
        return {"gen_ai.tool.definitions": [{"type": "function", "name": name} for name in names]}

    asked = said("user", "hi")
    return agent(
        "a",
        0,
        99,
        call(1, said("system", "Be brief 👨‍👩‍👧 please"), asked, **tools("old")),
        agent("other", 10, 20, call(11, said("user", "unrelated"))),
        call(30, said("system", "Be brief 👨‍👩‍👦 please"), asked, said("assistant", MARKUP), **tools("new")),
        chat(40, 45),
        call(50, asked),
    )


def test_what_changed_in_the_prompt(server, store):
    path = f"/api/runs/{store(edited_prompt())}/spans/{{}}/prompt-diff"
    first, second, blank, last = (server.get(path.format(span_id(n))) for n in (2, 5, 6, 7))
    states = [each["state"] for each in (first, second, blank, last)]
    assert states == ["first_call", "changed", "not_captured", "previous_not_captured"]
    assert second["previous_span_id"] == span_id(2)
    assert [piece["text"] for piece in second["system"] if piece["op"] != "same"] == ["👨‍👩‍👧", "👨‍👩‍👦"]
    assert second["messages"] == [{"path": [1], "op": "added", "after": said("assistant", MARKUP)}]
    assert [(change["op"], change["path"]) for change in second["tools"]] == [("removed", ["old"]), ("added", ["new"])]
    assert blank["tools"] == []
    assert server.http.get(path.format(span_id(1))).status_code == 422


def test_the_commands(server, store):
    def run(*arguments):
        command = [sys.executable, "-m", "spanlane", *arguments]
        return subprocess.run(command, env=server.env, capture_output=True, text=True, check=True).stdout

    name = new_id()
    good, _ = store(shop(name=name)), store(shop("Something else entirely", name=name))
    failed = store(shop(result="lost\x1b[2J", name=name, error="Boom"))
    server.settle()
    printed = run("compare", failed)
    assert good in printed and "The output of tool track" in printed and "\x1b" not in printed
    printed = run("diff", store(edited_prompt()))
    assert "[-👨‍👩‍👧-]{+👨‍👩‍👦+}" in printed and "+ tool new" in printed and "not recorded" in printed


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page(server, store, page, scheme, tmp_path):
    name = MARKUP + new_id()[:6]
    good = store(shop(MARKUP, "Your parcel has shipped", name=name))
    failed = store(shop(MARKUP, f"Your parcel has {MARKUP}", [tool("refund", 60, 70)], name, "Boom"))
    server.settle()
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{server.url}/#/runs/{failed}")
    page.get_by_role("button", name="Compare").click()
    nearest = page.get_by_role("dialog").get_by_role("link").first
    expect(nearest).to_have_attribute("href", f"#/compare/{good}/{failed}")
    page.screenshot(path=tmp_path / "picker.png")
    nearest.click()
    expect(page.locator(".compare-verdict")).to_contain_text("The output of tool track")
    expect(page.locator(".compare-pane ins")).to_contain_text(MARKUP)
    page.screenshot(path=tmp_path / "compare.png")
    page.locator(".compare-row[aria-current]").press("ArrowDown")
    page.reload()
    expect(page.locator(".compare-pane h2")).to_have_text("gpt-4o-mini")
    page.get_by_role("button", name="Jump to it").click()
    expect(page.locator(".compare-pane h2")).to_have_text("track")
    page.get_by_role("link", name="Only differences").click()
    expect(page.locator("button.compare-row")).to_have_count(4)

    mount = """async (ids) => {
        const { default: promptDiff } = await import("/static/inspector/prompt-diff.js");
        document.querySelector(".compare-pane").replaceChildren(promptDiff(...ids));
    }"""
    expect(page.locator(".compare-pane h2")).to_have_text("track")
    page.evaluate(mount, [store(edited_prompt()), span_id(5)])
    expect(page.locator(".prompt-diff ins")).to_contain_text(["👨‍👩‍👦", MARKUP])
    page.screenshot(path=tmp_path / "prompt.png")
    expect(page.locator("main img")).to_have_count(0)
