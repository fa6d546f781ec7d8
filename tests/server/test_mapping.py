"""A user's mapping file, as the guide gives it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from serving import Server, clean_environment
from spanlane import normalize
from spanlane.ingest.decoder_process import DecoderProcess
from spanlane.ingest.prepare import prepare
from spanlane.normalize import mapping
from spanlane.normalize.convention import BadConvention, Fields
from spanlane.normalize.conventions import CONVENTIONS
from spans import as_json, new_id, request, send, span
from test_cli import spanlane

GUIDE = (Path(__file__).parents[2] / "docs/reference/sending.md").read_text(encoding="utf-8")
EXAMPLE = re.findall(r"```toml\n(.*?)```", GUIDE, re.S)[0]


def acme(run, customer="ann"):
    call = {
        "acme.type": "generation",
        "acme.request": json.dumps({"options": {"model": "gpt-4o-mini"}}),
        "acme.response": json.dumps({"choices": [{"text": "Tomorrow."}]}),
        "acme.tokens.in": 100,
        "acme.tokens.out": 20,
    }
    root = {"acme.type": "bot", "acme.bot": "clerk", "acme.customer": customer, "acme.question": "When?"}
    return [
        span(run, 1, None, "ask", root, end=5),
        span(run, 2, 1, "run tool track", start=1),
        span(run, 3, 1, "reply", call, start=3),
    ]


@pytest.fixture
def use(tmp_path):
    def use(text):
        (tmp_path / "mapping.toml").write_text(text, encoding="utf-8")
        normalize.use_mapping(mapping.read(tmp_path / "mapping.toml"))
        return normalize.VERSION

    yield use
    normalize.use_mapping(None)


def facts_of(spans):
    return [each.facts for each in prepare(as_json(request(spans)), "traces", True, "")[0].spans]


def test_old_runs_are_right_after_a_rebuild_and_can_be_erased_before_it(tmp_path):
    old, erased, new, path = new_id(), new_id(), new_id(), tmp_path / "mapping.toml"
    by_path, by_bare_key, elsewhere = new_id(), new_id(), new_id()
    users = '["acme.customer", "owner", "ctx#people.0.user.id"]\n[when]\nkeys = ["acme.type"]\nscopes = ["acme"]'
    path.write_text(EXAMPLE.replace('"acme.customer"', users), encoding="utf-8")

    def listed(run_id):
        [run] = [run for run in server.get("/api/runs", app="shop")["runs"] if run["id"] == run_id]
        return run["agents"], run["tools"], run["input_tokens"], run["user_id"], run["cost_usd"] > 0

    with Server(tmp_path / "data") as server:
        send(server, acme(old) + acme(erased, "7"), app="shop", scope={"name": "acme.tracing"})
        send(server, [span(by_path, attributes={"acme.type": "bot", "ctx": '{"people": [{"user.id": 7}]}'})])
        send(server, [span(by_bare_key, attributes={"owner": 7})], scope={"name": "acme.tracing"})
        send(server, [span(elsewhere, attributes={"owner": 7})])
        server.settle()
        assert server.get(f"/api/runs/{old}")["agents"] == []
    with Server(tmp_path / "data", env={"SPANLANE_MAPPING": str(path)}) as server:
        assert server.get(f"/api/runs/{old}")["agents"] == ["clerk"]
        assert server.http.delete("/api/users/7").json()["run_ids"] == sorted([erased, by_path, by_bare_key])
        send(server, acme(new), app="shop", scope={"name": "acme.tracing"})
        spanlane("rebuild", env=server.env)
        server.settle()
        assert listed(old) == listed(new) == (["clerk"], ["track"], 100, "ann", True)
    with Server(tmp_path / "data") as server:
        assert server.get(f"/api/runs/{new}")["agents"] == []


def test_the_user_s_keys_win(use):
    ours = {"gen_ai.operation.name": "invoke_agent", "gen_ai.response.model": "ours", "user.id": "ours"}
    spans = [span(new_id(), attributes=ours | {"acme.type": "generation", "acme.model": "a", "acme.customer": "b"})]
    assert facts_of(spans)[0].user == "ours"
    use(f"rank = 99\n{EXAMPLE}")
    [facts] = facts_of(spans)
    assert (facts.kind, facts.model, facts.user) == ("llm", "a", "b")


def test_the_user_s_kinds_beat_our_span_names_and_their_usage_our_counts(use):
    use(EXAMPLE)
    CONVENTIONS.append(replace(mapping.current(), name="ours", kinds={}, fields=Fields()))
    try:
        theirs = {"acme.type": "generation", "acme.usage": '{"input_tokens": 5}', "gen_ai.usage.input_tokens": 9}
        use('[kinds."acme.type"]\ngeneration = "llm"\n[fields]\nusage = "acme.usage"')
        [facts] = facts_of([span(new_id(), name="run tool track", attributes=theirs)])
    finally:
        CONVENTIONS.pop()
    assert (facts.kind, facts.usage.input) == ("llm", 5)


def test_the_version_follows_what_the_mapping_means(use):
    without = normalize.VERSION
    assert use(EXAMPLE) == use(f"# A comment\n{EXAMPLE}")
    assert len({without, use(EXAMPLE), use(EXAMPLE.replace("acme.bot", "acme.name"))}) == 3


def test_a_decoder_process_reads_as_the_server_does(use, tmp_path):
    use(EXAMPLE)
    (tmp_path / "mapping.toml").unlink()
    spans, process = acme(new_id()), DecoderProcess()
    try:
        arrival, _ = process.prepare(as_json(request(spans)), True, "")
    finally:
        process.close()
    assert [each.facts for each in arrival.spans] == facts_of(spans)
    assert (arrival.spans[0].facts.input, arrival.spans[2].facts.output) == ("When?", "Tomorrow.")


def test_a_mistake_stops_the_server_as_the_guide_shows(tmp_path):
    path = tmp_path / "mapping.toml"
    path.write_text(EXAMPLE.replace("model =", "modle ="), encoding="utf-8")
    done = spanlane("serve", "--data", tmp_path / "data", "--mapping", path, env=clean_environment(), code=1)
    assert re.findall(r"^mapping.toml: .*", GUIDE, re.M)[0] in " ".join(done.err.split())


@pytest.mark.parametrize(("text", "cause"), [("", "maps nothing"), ("#" * (2 << 20), "1 MiB")], ids=["empty", "huge"])
def test_a_file_of_no_use_is_refused(use, text, cause):
    with pytest.raises(BadConvention, match=cause):
        use(text)
