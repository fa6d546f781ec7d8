"""The SDK's handlers: they change nothing, record what changed, and obey a real server's rules."""

import asyncio
import dataclasses
import inspect
import json
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import spanlane_sdk as sdk
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from serving import Server, eventually
from spanlane_sdk import _capture, _setup

EXPORTED, PROVIDER = InMemorySpanExporter(), TracerProvider()
PROVIDER.add_span_processor(SimpleSpanProcessor(EXPORTED))


@pytest.fixture(scope="module", autouse=True)
def connected(server):
    """Undone afterwards, because the suite shares this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        patch.setenv("LANGSMITH_TRACING", "false")
        patch.setattr(_capture, "rules", _capture.Rules())
        for name in ("processor", "tracer", "_settings"):
            patch.setattr(_setup, name, None)
        sdk.init("sdk-handlers", server.url, "", tracer_provider=PROVIDER)
        yield
        sdk.flush(30)


@pytest.fixture(autouse=True)
def nothing_swallowed(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []
    assert _capture.messages == {}


def recorded():
    steps = []
    for span in sorted(EXPORTED.get_finished_spans(), key=lambda span: span.start_time):
        if "spanlane.capture.id" in span.attributes:
            step = {key.removeprefix("spanlane.handler."): value for key, value in span.attributes.items()}
            steps.append(step | {side: json.loads(step[side]) for side in ("before", "after") if side in step})
    EXPORTED.clear()
    return steps


@contextmanager
def message(captured=True, skips=(), **limits):
    """One message, under a rule given in the server's words."""
    rule = {"id": "r", "mode": "on", "session": "s" if captured else "other", "seconds_left": None, "skips": skips}
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_capture, "rules", _capture.Rules())
        _capture.rules.heard({"rules": [rule], "limits": _capture.Limits(**limits)._asdict()})
        EXPORTED.clear()
        with sdk.run("chat", session_id="s"):
            yield steps
    steps += recorded()


def of_each_sort(log, items, error):
    def enter(args, kwargs):
        log.append(([id(each) for each in args], {name: id(each) for name, each in kwargs.items()}))

    def leave():
        if error:
            raise error
        return items

    def plain(*args, **kwargs):
        enter(args, kwargs)
        return leave()

    async def coroutine(*args, **kwargs):
        await asyncio.sleep(0)
        return plain(*args, **kwargs)

    def generator(*args, **kwargs):
        enter(args, kwargs)
        try:
            for item in items:
                try:
                    log.append((yield item))
                except KeyError:
                    log.append("caught")
            return leave()
        finally:
            log.append("finally")

    async def async_generator(*args, **kwargs):
        enter(args, kwargs)
        try:
            for item in items:
                try:
                    await asyncio.sleep(0)
                    log.append((yield item))
                except KeyError:
                    log.append("caught")
            leave()
        finally:
            log.append("finally")

    return plain, coroutine, generator, async_generator


async def drive(function, args, kwargs, moves, log):
    async def note(act):
        try:
            result = act()
            log.append(await result if inspect.isawaitable(result) else result)
        except (StopIteration, StopAsyncIteration) as stop:
            log.append((type(stop), stop.args))
        except BaseException as error:
            log.append((type(error), str(error)))

    if not (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)):
        return await note(lambda: function(*args, **kwargs))
    made = function(*args, **kwargs)
    prefix = "a" * inspect.isasyncgen(made)
    for name, *values in [("send", None), *moves, ("close",)]:
        await note(lambda name=name, values=values: getattr(made, prefix + name)(*values))
    return None


VALUES = st.recursive(
    st.none() | st.integers() | st.text(st.characters(), max_size=5) | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["prompt", "chain", "tools"]), inner),
    max_leaves=5,
)
MOVES = [("send", None), ("send", 1), ("throw", KeyError), ("throw", OSError), ("close",)]


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("sort", range(4), ids=["plain", "coroutine", "generator", "async generator"])
@given(
    args=st.lists(VALUES, max_size=3),
    kwargs=st.dictionaries(st.sampled_from(["request", "self", "function", "args"]), VALUES, max_size=2),
    items=st.lists(VALUES, max_size=3),
    error=st.sampled_from([None, ValueError("no"), asyncio.CancelledError(), SystemExit(2)]),
    moves=st.lists(st.sampled_from(MOVES), max_size=4),
)
def test_wrapping_changes_no_behaviour(sort, captured, args, kwargs, items, error, moves):
    bare, wrapped, given_before = [], [], repr((args, kwargs, items))
    asyncio.run(drive(of_each_sort(bare, items, error)[sort], args, kwargs, moves, bare))
    with message(captured) as steps:
        function = sdk.handler(of_each_sort(wrapped, items, error)[sort])
        asyncio.run(drive(function, args, kwargs, moves, wrapped))
    assert (wrapped, repr((args, kwargs, items))) == (bare, given_before)
    assert len(steps) == captured


def test_introspection_and_methods_stay():
    tests = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.signature
    with message() as steps:
        for function in of_each_sort([], [], None):
            wrapped = sdk.handler(function)
            assert [test(wrapped) for test in tests] == [test(function) for test in tests]
            assert (wrapped.__qualname__, inspect.unwrap(wrapped)) == (function.__qualname__, function)

        class Persona:
            prompt = "not the request's"
            own = sdk.handler(lambda self, text: self)
            shared = sdk.handler(classmethod(lambda cls, text: cls))
            free = sdk.handler(staticmethod(lambda text: text))

        persona = Persona()
        assert (persona.own("a"), persona.shared("b"), persona.free("c")) == (persona, Persona, "c")
    assert [step["before"] for step in steps] == [{"value": text} for text in "abc"]
    assert {step["plugin"] for step in steps} == {"Persona"}


@dataclasses.dataclass
class Request:
    prompt: str
    api_key: str = "secret"


@pytest.mark.parametrize("make", [dict, Request, SimpleNamespace])
def test_changes_in_place_and_returned_are_seen(make):
    @sdk.handler(plugin="memory", category="context", priority=3)
    def in_place(event, request):
        (request if make is dict else vars(request))["prompt"] += "b"

    with message() as steps:
        in_place(object(), request := make(prompt="a", api_key="secret"))
        sdk.handler(lambda request: make(prompt="c"))(request)
        in_place(object(), request=request)
    sides = [(step["before"]["prompt"], step["after"]["prompt"], step["round"]) for step in steps]
    assert sides == [("a", "ab", 1), ("ab", "c", 1), ("ab", "abb", 2)]
    assert (steps[0]["id"], steps[0]["category"], steps[0]["priority"]) == ("memory.in_place", "context", 3)
    assert "secret" not in str(steps)


def test_snapshots_touch_nothing():
    touched, stream = [], iter("ab")

    class Image:
        def __init__(self):
            self.url, self.bot, self.raw = "https://example.test/a.png", Request("secret"), b"secret"

        data = property(touched.append)

    class Odd:
        prompt = property(lambda self: 1 / 0)
        contexts = stream
        extra_parts = Image(), {"type": "image", "data": "secret"}, "data:image/png;base64,secret"
        tools = (SimpleNamespace(name="search", active=False, description="secret", parameters={"type": "object"}),)

    with message() as steps:
        sdk.handler(lambda request: None)(Odd())
    seen = steps[0]["after"]
    assert (touched, list(stream), seen["prompt"]) == ([], ["a", "b"], "<unreadable: ZeroDivisionError>")
    assert (seen["extra_parts"][0]["type"], seen["extra_parts"][0]["url"]) == ("Image", "https://example.test/a.png")
    tool = {"name": "search", "enabled": False, "module": None, "background": False, "parameters": {"type": "object"}}
    assert seen["tools"] == [tool]
    assert "secret" not in str(seen)


def test_own_snapshots_and_their_faults(caplog):
    with message() as steps:
        assert sdk.handler(snapshot=lambda n, by: {"n": n})(lambda n, by: n + by)(by=1, n=2) == 3
        assert sdk.handler(snapshot=lambda n: 1 / 0)(lambda n: n)(5) == 5
        with pytest.raises(KeyError):
            sdk.handler(hook="on_decorating_result")(lambda chain: chain.append("!") or {}["x"])(["hi"])
    assert [(step["status"], step.get("after")) for step in steps] == [
        ("ok", {"n": 3}),
        ("ok", None),
        ("error", {"kind": "result", "components": [{"type": "text", "text": "hi"}, {"type": "text", "text": "!"}]}),
    ]
    assert "could not take a snapshot" in caplog.text
    caplog.clear()


@pytest.mark.parametrize("limits", [{"field_chars": 20}, {"run_bytes": 10}])
def test_a_cut_neither_hides_a_change_nor_shows_as_one(limits):
    with message(**limits) as steps:
        for tail in "ab":
            sdk.handler(lambda request, tail=tail: {"prompt": "x" * 30 + tail})({"prompt": "x" * 30 + "a"})
    assert [step["before"] == step["after"] for step in steps] == [True, False]
    assert "x" * 21 not in str(steps)


def test_past_the_step_limit_handlers_run_and_are_skipped_unrecorded():
    calls = []
    with message(skips=["p.off"], steps=2) as steps:
        for n in range(5):
            sdk.handler(lambda n: calls.append(n))(n)
        sdk.handler(plugin="p", method="off")(lambda n: calls.append(n))(9)
    assert (calls, [step.get("limit") for step in steps]) == ([0, 1, 2, 3, 4], [None, None, "steps"])


def test_what_a_skipped_handler_returns():
    log, request, skip = [], {"prompt": "a"}, sdk.handler(plugin="p", method="m")

    def mutates(request) -> None:
        log.append("ran")

    with message(skips=["p.m"]) as steps:
        for function in (*of_each_sort(log, [1], None), mutates):
            asyncio.run(drive(skip(function), [request], {}, [], log))
        passing = sdk.handler(plugin="p", method="m", skipped=lambda chunks: chunks)(of_each_sort(log, [], None)[2])
        assert list(passing("ab")) == ["a", "b"]
    assert log == [request, request, (StopIteration, ()), None, (StopAsyncIteration, ()), None, None]
    assert [(step["status"], "after" in step) for step in steps] == [("skipped", False)] * 6
    with message(captured=False, skips=["p.m"]):
        assert skip(lambda request: "ran")(request) == "ran"


def test_a_registry_is_instrumented_whole_or_not_at_all():
    def first(request): ...
    def second(request): ...
    def third(request): ...
    def odd(event, request): ...

    entry = SimpleNamespace(handler=second, plugin="persona", priority=7)
    registry = {"in": [first, entry], "out": [{"handler": third}]}

    def held():
        return [*[getattr(each, "handler", each) for each in registry["in"]], registry["out"][0]["handler"]]

    with message() as steps:
        for bad, cause in (([odd], "odd: missing"), ((lambda request: 0,), "can't be replaced")):
            with pytest.raises(TypeError, match=cause):
                sdk.instrument_handlers(registry | {"bad": bad})
            assert (held(), _capture.rules.handlers) == ([first, second, third], {})
        with sdk.instrument_handlers(registry, plugin="app"):
            with pytest.raises(TypeError, match="already"):
                sdk.instrument_handlers(registry)
            for function in held():
                function({"prompt": "a"})
            registry["in"].reverse()
        assert (held(), _capture.rules.handlers) == ([second, first, third], {})
    named = [(step["id"], step["hook"], step["priority"]) for step in steps]
    assert named == [("app.first", "in", 0), ("persona.second", "in", 7), ("app.third", "out", 0)]


def test_another_instrumentation_s_trace_is_a_message():
    tracer, step = PROVIDER.get_tracer("other"), sdk.handler(lambda request: None)
    eventually(lambda: _capture.rules.stream)
    sdk.debug_command("next", "foreign")
    eventually(lambda: _capture.rules.current)
    EXPORTED.clear()
    step({"prompt": "outside any span"})
    for session in ("another", "foreign", "foreign"):
        with tracer.start_as_current_span("POST /chat") as span:
            span.set_attribute("gen_ai.conversation.id", session)
            with tracer.start_as_current_span("plugins"):
                step({"prompt": session})
                step({"prompt": "again"})
    assert [step["before"]["prompt"] for step in recorded()] == ["foreign", "again"]


APP = """
import asyncio, os, sys, threading, spanlane_sdk as sdk
from serving import eventually
sdk.init("bot")
assert "spanlane-sdk-link" not in [thread.name for thread in threading.enumerate()]
@sdk.handler(plugin="memory")
def recall(request):
    return {"prompt": "recalled"}
def chat(session):
    with sdk.run("chat", session_id=session):
        return recall({"prompt": "bare"})["prompt"]
eventually(lambda: "memory.recall" in sdk.debug_command("handlers"))
assert "frobnicate" in asyncio.run(sdk.debug_command_async("frobnicate"))
sdk.debug_command("on 10m"), sdk.debug_command("disable memory", "s")
eventually(lambda: chat("s") == "bare")
assert chat("t") == "recalled" and sdk.flush(30)
if not os.fork():
    os._exit(not eventually(lambda: chat("s") == "bare"))
assert os.wait()[1] == 0
with sdk.run("chat", session_id="s"):
    print("skipping", flush=True)
    eventually(lambda: recall({"prompt": "bare"})["prompt"] == "recalled")
assert chat("s") == "recalled" and "could not be reached" in sdk.debug_command("status")
os._exit(0)
"""


def test_skips_come_from_the_server_and_lapse_with_it(tmp_path, request):
    with Server(tmp_path, key="an-admin-key-for-this-test") as server:
        environment = server.env | {"PYTHONPATH": str(request.config.rootpath / "tests/support"), "no_proxy": "*"}
        with subprocess.Popen([sys.executable, "-c", APP], env=environment, stdout=subprocess.PIPE) as app:
            assert app.stdout.readline() == b"skipping\n"
            eventually(lambda: server.get("/api/capture")["captures"])
            server.kill()
            assert app.wait(60) == 0


@pytest.mark.parametrize("asynchronous", [False, True])
def test_langchain_middleware(asynchronous):
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware, ModelRetryMiddleware
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage, SystemMessage
    from spanlane_sdk.langchain import instrument_middleware

    def weather(city: str):
        """The weather."""
        return "sunny"

    class Persona(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(system_message=SystemMessage("Be brief. Arr.")))

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

        def after_agent(self, state, runtime):
            return {"messages": [AIMessage("Signed.")]}

    class Memory(AgentMiddleware):
        def before_agent(self, state, runtime):
            [asked] = state["messages"]
            return {"messages": [asked.model_copy(update={"content": f"{asked.content} I am in Oslo."})]}

        async def abefore_agent(self, state, runtime):
            return self.before_agent(state, runtime)

    def chat(adapt, limit=5):
        asked = []

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *args, **options):
                asked.append([each.content for each in messages])
                if len(asked) == 1:
                    raise ConnectionError("busy")
                return super()._generate(messages, *args, **options)

        call = AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "1"}])
        retry = ModelRetryMiddleware(initial_delay=0, jitter=False)
        chain = adapt([Memory(), ModelCallLimitMiddleware(run_limit=limit), retry, Persona()])
        agent = create_agent(
            Model(messages=iter([call, "Sun."])), [weather], system_prompt="Be brief.", middleware=chain
        )
        question = {"messages": [("user", "Weather?")]}
        state = asyncio.run(agent.ainvoke(question)) if asynchronous else agent.invoke(question)
        return asked, [each.content for each in state["messages"]]

    for limit in (1, 5):  # With 1, a hook jumps to the end.
        for captured in (False, True):
            with message(captured) as steps:
                assert chat(instrument_middleware, limit) == chat(list, limit)
            assert bool(steps) == captured

    def sides(id, field, hook=None):
        mine = [step for step in steps if step["id"] == id and hook in (None, step["hook"])]
        return [(step["round"], step["before"][field], step["after"][field]) for step in mine]

    assert sides("Memory.before_agent", "prompt") == [(1, "Weather?", "Weather? I am in Oslo.")]
    expected = [(n, "Be brief.", "Be brief. Arr.") for n in (1, 2, 3)]
    assert sides("Persona.wrap_model_call", "system_prompt", "on_llm_request") == expected
    assert sides("Persona.wrap_model_call", "components", "on_llm_response")[-1][2] == [
        {"type": "text", "text": "Sun."}
    ]
    assert sides("Persona.after_agent", "contexts")[0][2][-1] == {"role": "assistant", "content": "Signed."}
    [tool] = sides("Persona.wrap_model_call", "tools", "on_llm_request")[0][1]
    assert (tool["name"], tool["module"], tool["parameters"]["required"]) == ("weather", __name__, ["city"])

    with message(skips=["Persona.wrap_model_call", "Memory.before_agent"]) as steps:
        asked, _ = chat(instrument_middleware)
    assert asked[0] == ["Be brief.", "Weather?"]
    assert {step["id"] for step in steps if step["status"] == "skipped"} == {
        "Persona.wrap_model_call",
        "Memory.before_agent",
    }
