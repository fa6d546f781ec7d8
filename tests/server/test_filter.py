"""The filter language, sorting and totals, against plain Python over the same runs."""

import json
import operator
import random
import subprocess
import sys
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
from serving import eventually
from spanlane.store.filter_fields import FIELDS
from spanlane.store.filter_language import parse, write_term
from spans import agent, llm, new_id, send, tool

NAMES = ["a", "two words", 'say "hi"', "back\\slash\\", "it's", "*", "-x", ">1", "{apps:String}", "退款"]
WORDS = ["zeppelin", "charged twice", "marmalade"]
COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, ":": operator.eq}
VALUES = {
    "status": lambda run: [run["status"]],
    "release": lambda run: [run["release"]],
    "user": lambda run: [run["user_id"]],
    "session": lambda run: [run["session_id"]],
    "agent": lambda run: run["agents"],
    "tool": lambda run: run["tools"],
    "model": lambda run: run["models"],
    "tag": lambda run: run["tags"],
    "meta.my plan": lambda run: [run["metadata"].get("my plan")],
    "prompt": lambda run: list(run["prompts"].values()),
    "finding": lambda run: [finding["kind"] for finding in run["findings"]],
    "path": lambda run: [" > ".join(run["path"])],
    "edge": lambda run: [" > ".join(pair) for pair in pairwise(run["path"])],
}
NUMBERS = {
    "cost": lambda run: run["cost_usd"],
    "duration": lambda run: run["duration_ms"],
    "tokens": lambda run: run["input_tokens"] and run["input_tokens"] + run["output_tokens"],
    "tool_calls": lambda run: run["tool_calls"],
    "score.helpful": lambda run: run["score"],
}


@pytest.fixture(scope="module")
def stored(server):
    """An app's name and its runs, each with the words that it was sent and the score that it was given."""
    pick, app, facts = random.Random(1), f"filter-{new_id()[:8]}", {}
    for _ in range(30):
        run, start, words = new_id(), pick.randrange(8), pick.sample(WORDS, pick.randrange(3))
        stated = {"user.id": pick.choice(NAMES), "session.id": f"{app}-{pick.randrange(4)}"}
        stated |= {"tag.tags": pick.sample(NAMES, 2), "metadata": f'{{"my plan": "{pick.choice("ab")}"}}'}
        stated = dict(pick.sample(sorted(stated.items()), 3)) | {"note": ", ".join(words)}
        ending = {"end": start + pick.choice([4, 5.5, 90]), "status": {"code": pick.choice([0, 0, 2])}}
        spans = [agent(run, 1, None, pick.choice(NAMES), attributes=stated, start=start, **ending)]
        spans += [tool(run, 3 + n, 1, pick.choice(NAMES), start=start + 1 + n) for n in range(pick.randrange(3))]
        if pick.random() < 0.7:
            spans.append(llm(run, 2, 1, tokens=(pick.choice([90, 990, 1234]), 10), start=start))
        send(server, spans, app=app, resource=pick.choice([{}, {"service.version": "2.1"}, {"service.version": "2"}]))
        facts[run] = {"words": words, "score": pick.choice([None, 0, 0.3, 1])}
    eventually(lambda: server.get("/api/runs", app=app)["total"] == len(facts))
    for run, fact in facts.items():
        if fact["score"] is not None:
            server.http.post(
                f"/api/runs/{run}/scores", json={"name": "helpful", "value": fact["score"]}
            ).raise_for_status()
    return app, [server.get(f"/api/runs/{run}") | fact for run, fact in facts.items()]


def random_term(pick, runs):
    """A term, and the ids of the runs that it holds for."""
    kind, sample = pick.choice([*VALUES, *NUMBERS, "words", "words", "since", "until"]), pick.choice(runs)
    if kind == "words":
        word = pick.choice(WORDS)
        return f'"{word.upper()}"', {run["id"] for run in runs if word in run["words"]}
    if kind in ("since", "until"):
        holds, when = COMPARE[">=" if kind == "since" else "<"], sample["started_at"]
        return f"{kind}:{when}", {run["id"] for run in runs if holds(started(run), started(sample))}
    if kind in VALUES:
        value = pick.choice([*VALUES[kind](sample), None])
        having = [run for run in runs if (value in VALUES[kind](run) if value else any(VALUES[kind](run)))]
        return write_term(kind, value or None), {run["id"] for run in having}
    sign, number = pick.choice(list(COMPARE)), NUMBERS[kind](sample)
    having = [run for run in runs if NUMBERS[kind](run) is not None]
    having = [run for run in having if number is None or COMPARE[sign](NUMBERS[kind](run), number)]
    return write_term(kind, number, sign), {run["id"] for run in having}


def started(run):
    return datetime.fromisoformat(run["started_at"]).timestamp()


def listed(server, **query):
    """The ids on all pages, each of which must state the same true total."""
    pages = [server.get("/api/runs", **query)]
    while pages[-1]["next"]:
        pages.append(server.get("/api/runs", **query, cursor=pages[-1]["next"]))
    found = [run["id"] for page in pages for run in page["runs"]]
    assert {page["total"] for page in pages} == {len(found)}
    return found


def test_random_filters_choose_what_python_does(server, stored):
    (app, runs), pick = stored, random.Random(2)
    for _ in range(70):
        terms, expected = [f"app:{app}"], {run["id"] for run in runs}
        for _ in range(pick.choice([1, 1, 2, 3])):
            term, holding = random_term(pick, runs)
            negated = pick.random() < 0.4
            terms.append(f"-{term}" if negated else term)
            expected = expected - holding if negated else expected & holding
        assert sorted(listed(server, filter=" ".join(terms), limit=20)) == sorted(expected), terms


@pytest.mark.parametrize("sort", ["-cost", "tokens", "-duration", "started", "-started", "score.helpful"])
def test_sorted_pages_hold_every_run_once_with_unknowns_last(server, stored, sort):
    app, runs = stored
    number, sign = NUMBERS.get(sort.lstrip("-"), started), 1 if sort[0] == "-" else -1
    runs = sorted(runs, key=lambda run: (number(run) is not None, sign * (number(run) or 0), started(run), run["id"]))
    assert listed(server, app=app, sort=sort, limit=7) == [run["id"] for run in reversed(runs)]


def test_a_page_has_mean_scores_and_snippets(server, stored):
    app, runs = stored
    expected = {run["id"]: run["score"] for run in runs if "zeppelin" in run["words"]}
    for query in ({"filter": "zeppelin"}, {"q": "zeppelin"}, {"q": "zeppelin", "sort": "cost"}):
        page = server.get("/api/runs", app=app, **query)
        assert {run["id"]: run.get("scores", {}).get("helpful") for run in page["runs"]} == expected
        assert {run: match["text"] for run, match in page["matches"].items()} == dict.fromkeys(expected, "zeppelin")
    assert listed(server, app=app, filter="nowhere") == []


def test_units_and_ages(server, stored):
    app, runs = stored
    assert len(listed(server, app=app, filter="duration > 1.4m")) == sum(run["duration_ms"] == 90_000 for run in runs)
    assert len(listed(server, app=app, filter="tokens:1k")) == sum(run["input_tokens"] == 990 for run in runs)
    assert listed(server, app=app, filter="since:24h") == listed(server, app=app, since="24h") == []
    assert len(listed(server, app=app, filter="since:0002-01-01 until:9999-01-01")) == len(runs)


def test_sessions_total_the_runs_that_pass(server, stored):
    app, runs = stored
    found = server.get("/api/sessions", filter=f"app:{app} -marmalade")["sessions"]
    passing = [run["session_id"] for run in runs if run["session_id"] and "marmalade" not in run["words"]]
    assert {each["id"]: each["run_count"] for each in found} == {each: passing.count(each) for each in passing}


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"filter": "relase:2"}, "Did you mean release?"),
        ({"filter": "user_id:2"}, "Did you mean user?"),
        ({"filter": "metadata.plan:pro"}, "Did you mean meta.KEY?"),
        ({"filter": "status:failed"}, "one of ok, error"),
        ({"filter": "status: error"}, "needs a value"),
        ({"filter": "cost>lots"}, "takes a number"),
        ({"filter": "tool>1"}, "not a number"),
        ({"filter": "since:yesterday"}, "not an age"),
        ({"filter": 'tool:"open'}, "must be closed"),
        ({"filter": "tool:a OR tool:b"}, "no OR"),
        ({"filter": "tool:a " * 51}, "at most 50 terms"),
        ({"filter": "a " * 8, "q": "b", "sort": "cost"}, "at most 8 words"),
        ({"sort": "tool"}, "sort by started, cost"),
        ({"sort": "cost", "cursor": f"1.{'0' * 32}"}, "cursor"),
    ],
)
def test_what_cannot_be_read_is_explained(server, query, said):
    answer = server.http.get("/api/runs", params=query)
    assert (answer.status_code, said in answer.json()["detail"]) == (422, True), answer.text


def test_a_written_term_reads_back():
    pick = random.Random(3)
    for _ in range(2000):
        key, value = ("".join(pick.choices('ab "\\*-:<=!.“”\n', k=pick.randrange(least, 5))) for least in (1, 0))
        [term] = parse(write_term(f"meta.{key}", value, negated=True))
        assert (term.field.key, term.operator, term.value, term.negated) == (key, ":", value, True)
        assert parse(str(term)) == [term]


def test_the_command_line_takes_a_filter_and_a_sort(server, stored):
    app, runs = stored

    def printed(*words):
        return json.loads(subprocess.check_output([sys.executable, "-m", "spanlane", *words, "--json"], env=server.env))

    page = printed("runs", f"app:{app}", "--filter", "-status:error", "--sort", "-duration", "-n", "3")
    durations = sorted((run["duration_ms"] for run in runs if run["status"] != "error"), reverse=True)
    assert ([run["duration_ms"] for run in page["runs"]], page["total"]) == (durations[:3], len(durations))
    assert [each["id"] for each in printed("sessions", "--filter", f"session:{app}-1")["sessions"]] == [f"{app}-1"]


def test_the_stream_sends_only_what_passes(server):
    app, other, wanted = new_id(), new_id(), new_id()
    with server.http.stream("GET", "/api/stream", params={"filter": f"app:{app} -agent:b zeppelin"}) as stream:
        lines = stream.iter_lines()
        next(lines)
        send(
            server,
            [agent(other, 1, None, "b", attributes={"note": "zeppelin"}), agent(new_id(), 1, None, "a")],
            app=app,
        )
        server.settle()
        send(server, [agent(wanted, 1, None, "a", attributes={"note": "zeppelin"})], app=app)
        assert json.loads(next(line for line in lines if line.startswith("data:"))[5:])["id"] == wanted


def test_every_field_is_documented():
    page = (Path(__file__).parents[2] / "docs/reference/filter.md").read_text(encoding="utf-8")
    assert [name for name in FIELDS if f"`{name}`" not in page] == []
